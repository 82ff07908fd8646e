package checkpoint

import "strings"

// A sink's view has a state of its own, with a schema, tables and lineages. It shares the pipeline's log and
// health. Its entries are among the pipeline's, under "view:SINK:KEY". No sink's name holds a colon.
const viewPrefix = "view:"

// SetView adds changes to the state of a sink's view.
func (e Entries) SetView(sink string, changes Entries) {
	for key, value := range changes {
		e[viewPrefix+sink+":"+key] = value
	}
}

// RemoveView forgets all that the state of a sink's view holds.
func (e Entries) RemoveView(sink string, view *State) {
	gone := Entries{schemaKey: nil}
	for name := range view.Tables {
		gone.Remove(name)
	}
	for name := range view.Lineage {
		gone.SetLineage(name, nil)
	}
	e.SetView(sink, gone)
}

// views returns the entries of each view, by its sink.
func (e Entries) views() map[string]Entries {
	views := map[string]Entries{}
	for key, value := range e {
		rest, isView := strings.CutPrefix(key, viewPrefix)
		if !isView || value == nil {
			continue
		}
		sink, own, _ := strings.Cut(rest, ":")
		if views[sink] == nil {
			views[sink] = Entries{}
		}
		views[sink][own] = value
	}
	return views
}

// addViews gives a state its views, and each of its tables the way to them.
func (d *Decoder) addViews(state *State, e Entries) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	decoders := map[string]*Decoder{}
	for sink, entries := range e.views() {
		decoders[sink] = d.views[sink]
		if decoders[sink] == nil {
			decoders[sink] = &Decoder{}
		}
		view, err := entries.header()
		if err != nil {
			return err
		}
		if err := decoders[sink].addTables(view, entries); err != nil {
			return err
		}
		if state.Views == nil {
			state.Views = map[string]*State{}
		}
		state.Views[sink] = view
	}
	d.views = decoders
	if state.Views == nil {
		return nil
	}
	for name, t := range state.Tables {
		linked := *t // the decoder's tables are shared with earlier states
		linked.Views = state.Views
		state.Tables[name] = &linked
	}
	return nil
}
