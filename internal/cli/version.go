package cli

import (
	"runtime/debug"
	"strings"

	"golang.org/x/mod/module"
)

func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "binwake"
	}
	return versionOf(info)
}

// versionOf takes the commit from the checkout that was built, or else from the version that go install chose.
// For a tag, that version has none.
func versionOf(info *debug.BuildInfo) string {
	version := info.Main.Version
	commit, _ := module.PseudoVersionRev(version)
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			commit = setting.Value
		}
	}
	if commit == "" {
		return "binwake " + version
	}
	if strings.HasSuffix(version, "+dirty") {
		commit += ", with changes"
	}
	return "binwake " + version + " (commit " + commit + ")"
}
