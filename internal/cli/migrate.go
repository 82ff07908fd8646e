package cli

// MigrateCommands are the commands for switching from another tool.
type MigrateCommands struct{}
