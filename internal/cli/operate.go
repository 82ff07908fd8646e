package cli

// OperateCommands are the commands that check and maintain a pipeline.
type OperateCommands struct {
	Init   initCommand   `cmd:"" help:"Write a configuration for a source and a target."`
	Doctor doctorCommand `cmd:"" help:"Check the source, Kafka and the targets, and say how to fix each problem."`
	Verify verifyCommand `cmd:"" help:"Compare the targets with the source, row for row."`
	Topics topicsCommand `cmd:"" help:"List and describe topics, and apply their settings."`
}
