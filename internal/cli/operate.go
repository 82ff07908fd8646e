package cli

// OperateCommands are the commands that check and maintain a pipeline.
type OperateCommands struct {
	Verify verifyCommand `cmd:"" help:"Compare the targets with the source, row for row."`
}
