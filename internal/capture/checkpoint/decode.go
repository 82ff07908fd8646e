package checkpoint

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
)

const restoreState = "restore it, or remove it to start again with a snapshot"

// State decodes the entries.
func (e Entries) State() (*State, error) { return new(Decoder).Decode(e) }

// Decoder decodes one state after another, at the cost of what has changed. So its states share their
// tables, and nobody may change those. It is safe for concurrent use.
type Decoder struct {
	mu   sync.Mutex
	last map[string]*decoded // by the key of a table's or a lineage's entry
	// views has a decoder for each sink's view.
	views map[string]*Decoder
}

// decoded is a table or a lineage, and the bytes that gave it.
type decoded struct {
	key             string
	entry, progress json.RawMessage
	table           *Table
	lineage         *Lineage
}

// Decode returns the state that some entries hold.
func (d *Decoder) Decode(e Entries) (*State, error) {
	state, err := e.header()
	if err != nil {
		return nil, err
	}
	if state.Log != nil && state.Log.Format != 1 {
		if err := d.addTables(state, e); err != nil {
			return state, err
		}
		return state, d.addViews(state, e)
	}
	// The migration changes the tables, so it gets its own.
	if err := new(Decoder).addTables(state, e); err != nil {
		return nil, err
	}
	if err := e.migrateFormat1(state); err != nil {
		return nil, problem.Errorf(restoreState, "capture's state is damaged: %w", err)
	}
	return state, nil
}

// header decodes the entries that every state has.
func (e Entries) header() (*State, error) {
	state := &State{Tables: map[change.Name]*Table{}, Lineage: map[change.Name]*Lineage{}}
	err := unmarshal(logKey, e[logKey], &state.Log)
	if state.Log != nil && state.Log.Format > Format {
		return nil, problem.Errorf("upgrade binwake", "capture's state has format %d, and this binwake reads up to %d",
			state.Log.Format, Format)
	}
	return state, cmp.Or(err,
		unmarshal(schemaKey, e[schemaKey], &state.Schema), unmarshal(healthKey, e[healthKey], &state.Health))
}

func (d *Decoder) addTables(state *State, e Entries) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	changed := d.changesIn(e)
	if err := decodeAll(changed); err != nil {
		return err
	}
	if d.last == nil {
		d.last = map[string]*decoded{}
	}
	for _, one := range changed {
		d.last[one.key] = one
	}
	maps.DeleteFunc(d.last, func(key string, _ *decoded) bool { return e[key] == nil })
	for _, one := range d.last {
		if one.table != nil {
			state.Tables[one.table.Name] = one.table
		} else {
			state.Lineage[one.lineage.Name] = one.lineage
		}
	}
	return nil
}

// changesIn lists the tables and lineages that are not as they last were. A table whose
// progress alone has changed comes with the rest of it decoded.
func (d *Decoder) changesIn(e Entries) (changed []*decoded) {
	for key, entry := range e {
		var progress json.RawMessage
		if name, isTable := strings.CutPrefix(key, tablePrefix); isTable {
			progress = e[progressPrefix+name]
		} else if !strings.HasPrefix(key, lineagePrefix) {
			continue
		}
		next := &decoded{key: key, entry: entry, progress: progress}
		switch last := d.last[key]; {
		case entry == nil:
		case last == nil || !bytes.Equal(last.entry, entry):
			changed = append(changed, next)
		case !bytes.Equal(last.progress, progress):
			next.table = new(*last.table)
			changed = append(changed, next)
		}
	}
	return changed
}

// decodeAll uses every core, as a command waits for the whole state.
func decodeAll(all []*decoded) error {
	var group errgroup.Group
	for some := range slices.Chunk(all, 1+len(all)/runtime.GOMAXPROCS(0)) {
		group.Go(func() error {
			for _, one := range some {
				if err := one.decode(); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (d *decoded) decode() error {
	name, isTable := strings.CutPrefix(d.key, tablePrefix)
	if !isTable {
		d.lineage = &Lineage{}
		return unmarshal(d.key, d.entry, d.lineage)
	}
	if d.table == nil {
		d.table = &Table{}
		if err := unmarshal(d.key, d.entry, d.table); err != nil {
			return err
		}
	}
	d.table.Progress = Progress{}
	return unmarshal(progressPrefix+name, d.progress, &d.table.Progress)
}

// unmarshal leaves its result as it is for an entry that is missing.
func unmarshal[T any](key string, data json.RawMessage, into *T) error {
	if data == nil {
		return nil
	}
	if err := json.Unmarshal(data, into); err != nil {
		return problem.Errorf(restoreState, "capture's state is damaged at %s: %w", key, err)
	}
	return nil
}
