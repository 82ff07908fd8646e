package cli

// OperateCommands are the commands that check and maintain a pipeline.
type OperateCommands struct{}
