package importer

import (
	"slices"

	"github.com/binwake/binwake/internal/config/importer/nameset"
)

// hide carries a sink's MaskField or ReplaceField over to its setting hide, which capture carries out.
// Flat says that the sink has unwrapped the records by then.
func (p *pipeline) hide(t step, k *sinkDraft, flat bool) {
	var renames bool
	var flattened []*nameset.Set
	for _, r := range p.rules {
		for _, step := range r.Transforms {
			renames = renames || step.Rename != nil || step.Add != nil
			if step.Flatten != nil {
				flattened = append(flattened, r.tables)
			}
		}
	}
	switch {
	case p.Source == nil:
		t.abandon("which only capture can carry out; import the sink together with its source, or remove it")
		return
	case renames || t.has(t.prefix+"renames"):
		t.abandon("beside a transform that renames or adds fields, and a sink hides columns only by the source's names; " +
			"remove it, and write it under the sink's hide in the result")
		return
	}
	if flat {
		flattened = []*nameset.Set{everyTable}
	}
	converted := (&chain{pipeline: p, flat: flattened}).convert(t, nameset.Any, nameset.Union(k.tables...))
	if k.Hide == nil {
		k.Hide = map[string]*table{allTables: {}}
	}
	hidden := k.Hide[allTables]
	if hidden.IncludeColumns != nil && converted.IncludeColumns != nil {
		t.refuse(t.prefix+"type", "is a second list of the columns to keep; join the two")
	}
	hidden.IncludeColumns = slices.Concat(hidden.IncludeColumns, converted.IncludeColumns)
	hidden.Transforms = append(hidden.Transforms, converted.Transforms...)
}
