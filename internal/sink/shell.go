package sink

import "al.essio.dev/pkg/shellescape"

// ShellWord quotes a name for a command that a person will paste into a shell.
func ShellWord(name string) string { return shellescape.Quote(name) }
