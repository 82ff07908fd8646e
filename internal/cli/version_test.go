package cli

import (
	"runtime/debug"
	"testing"
)

func TestTheVersionNamesTheCommit(t *testing.T) {
	checkout := []debug.BuildSetting{{Key: "vcs.revision", Value: "0123456789abcdef"}}
	for _, c := range []struct {
		version  string
		settings []debug.BuildSetting
		want     string
	}{
		{"v1.2.0", checkout, "binwake v1.2.0 (commit 0123456789abcdef)"},
		{"v0.0.0-20261230101500-0123456789ab", nil, "binwake v0.0.0-20261230101500-0123456789ab (commit 0123456789ab)"},
		{"v1.2.0", nil, "binwake v1.2.0"},
	} {
		if got := versionOf(&debug.BuildInfo{Main: debug.Module{Version: c.version}, Settings: c.settings}, ""); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
	if got := versionOf(&debug.BuildInfo{Main: debug.Module{Version: "(devel)"}}, "abc-dirty"); got != "binwake (devel) (commit abc-dirty)" {
		t.Errorf("with a given commit, got %q", got)
	}
}
