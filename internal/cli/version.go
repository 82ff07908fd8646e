package cli

import (
	"cmp"
	"runtime/debug"

	"golang.org/x/mod/module"
)

// commit is set by the Makefile, as Go can be told not to note it.
var commit string

func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "binwake"
	}
	return versionOf(info, commit)
}

// versionOf takes the commit from the checkout that was built, or else from the version that go install chose.
// For a tag, that version has none.
func versionOf(info *debug.BuildInfo, given string) string {
	version := info.Main.Version
	noted, _ := module.PseudoVersionRev(version)
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			noted = setting.Value
		}
	}
	if commit := cmp.Or(given, noted); commit != "" {
		return "binwake " + version + " (commit " + commit + ")"
	}
	return "binwake " + version
}
