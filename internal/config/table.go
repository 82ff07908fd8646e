package config

// Table is how the tables that match one name or pattern are captured.
type Table struct {
	// Key names the columns that identify a row in a table with no primary or NOT NULL unique key.
	Key            []string `yaml:"key"`
	IncludeColumns []string `yaml:"include_columns"`
	ExcludeColumns []string `yaml:"exclude_columns"`
	// Topic overrides the settings under kafka for this table's topic.
	Topic TopicSettings `yaml:"topic"`
	// Transforms run in order, on the columns that are left.
	Transforms []Transform `yaml:"transforms"`
}

func (t Table) check(check *checker, path string) {
	check.that(len(t.IncludeColumns) == 0 || len(t.ExcludeColumns) == 0, path+".exclude_columns",
		"cannot stand beside include_columns; keep one of them")
	t.Topic.check(check, path+".topic")
	checkTransforms(check, path+".transforms", t.Transforms)
}
