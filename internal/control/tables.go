package control

import (
	"context"

	"github.com/binwake/binwake/internal/change"
)

// TableTopic is a table, and the topic that capture gave it.
type TableTopic struct {
	change.Name
	Topic string `json:"topic"`
}

// TablesCall lists what capture publishes.
var TablesCall = ExposeQuery("tables", (*Control).Tables)

// Tables lists the published tables that the source still has.
func (c *Control) Tables(ctx context.Context) ([]TableTopic, error) {
	state, err := c.State(ctx)
	if err != nil {
		return nil, err
	}
	tables := []TableTopic{}
	for _, t := range state.Published() {
		if t.Definition != nil {
			tables = append(tables, TableTopic{t.Name, t.Topic.Name})
		}
	}
	return tables, nil
}
