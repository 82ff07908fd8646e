package template

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/kafka"
)

// maxOwnRoles is how many functions of a stack get a role and a log group each. Beyond it, a sink's functions
// share theirs, which halves the resources that a table takes.
const maxOwnRoles = 80

// route is one table's way into one sink, which is an event source mapping.
type route struct {
	Table
	MappingID, Group string
	Sink             *config.Sink
	// topic is the one that the mapping reads.
	topic string
}

// SinkTopic takes the place of the table's.
func (r route) SinkTopic() string { return r.topic }

// sinkFunction is a function, and the routes that end in it.
type sinkFunction struct {
	ID string
	// Table is empty in a function that serves all of its sink's tables.
	Table  string
	Routes []route
}

// role is a role and a log group, and the functions of one sink that have them.
type role struct {
	ID        string
	Sink      *config.Sink
	Program   *program
	Functions []*sinkFunction
}

func (r *role) routes() (all []route) {
	for _, function := range r.Functions {
		all = append(all, function.Routes...)
	}
	return all
}

func (s *stack) addRoutes(o Options) {
	s.keptViews = map[string]bool{}
	for _, t := range o.Tables {
		for _, sink := range t.Views {
			s.keptViews[sink] = true
		}
	}
	s.Captured = s.nameTopics(o.Tables)
	for _, t := range s.Captured {
		if len(o.Only) > 0 && !o.Only.Match(t.Name) {
			continue
		}
		s.Topics = append(s.Topics, t)
		for _, name := range s.SinksOf(t) {
			r := route{Table: t, Sink: s.Sinks[name], Group: s.Names.Group(name, t.Name), topic: s.topicOf(name, t)}
			// CloudFormation cannot change a mapping's topic or group, so either one makes it another resource.
			// Nothing else may change this id, since the replacement would collide on its group.
			r.MappingID = r.words() + "Mapping" + digest(r.SinkTopic()+" "+r.Group)
			s.Routes = append(s.Routes, r)
		}
	}
}

// SinksOf lists the sinks that apply a table.
func (s *stack) SinksOf(t Table) []string {
	return slices.DeleteFunc(s.SinkNames(), func(name string) bool { return !s.Sinks[name].Tables.Match(t.Name) })
}

// nameTopics names the new tables' topics in the order in which capture will.
func (s *stack) nameTopics(tables []Table) []Table {
	tables = slices.Clone(tables)
	slices.SortStableFunc(tables, func(a, b Table) int { return a.Compare(b.Name) })
	tables = slices.CompactFunc(tables, func(a, b Table) bool { return a.Name == b.Name })
	taken := kafka.Taken{}
	for _, t := range tables {
		taken.Add(t.Topic)
		taken.Add(t.Native)
	}
	tables = slices.DeleteFunc(tables, func(t Table) bool { return !Includes(s.Config, t.Name) })
	for i, t := range tables {
		tables[i].Topic = cmp.Or(s.ChosenTopic(t.Name), t.Topic, s.Names.Topic(t.Name, taken))
		tables[i].Native = ""
		if s.HasNativeTopic(t.Name) {
			tables[i].Native = cmp.Or(t.Native, s.Names.NativeTopic(t.Name, taken))
		}
		taken.Add(tables[i].Topic)
		taken.Add(tables[i].Native)
	}
	return tables
}

// addFunctions gives the routes their functions, and the functions their roles.
func (s *stack) addFunctions() {
	ids := s.functionIDs()
	shared := map[string]*role{} // by sink
	for _, r := range s.Routes {
		own := &sinkFunction{ID: ids[r.Group], Table: r.String(), Routes: []route{r}}
		if !s.perSink() && !s.sharesRoles() {
			s.Roles = append(s.Roles, &role{ID: own.ID, Sink: r.Sink, Functions: []*sinkFunction{own}})
			continue
		}
		common := shared[r.Sink.Name]
		if common == nil {
			common = &role{ID: s.sinkID(r.Sink.Name), Sink: r.Sink}
			shared[r.Sink.Name] = common
			s.Roles = append(s.Roles, common)
		}
		switch {
		case !s.perSink():
			common.Functions = append(common.Functions, own)
		case common.Functions == nil:
			common.Functions = []*sinkFunction{{ID: common.ID, Routes: own.Routes}}
		default:
			common.Functions[0].Routes = append(common.Functions[0].Routes, r)
		}
	}
}

func (s *stack) perSink() bool     { return s.Deploy.Functions == config.FunctionsPerSink }
func (s *stack) sharesRoles() bool { return !s.perSink() && len(s.Routes) > maxOwnRoles }

// plainName matches the names that logicalID tells from each other.
var plainName = regexp.MustCompile(`^[a-z][a-z0-9]*(_[a-z][a-z0-9]*)*$`)

// functionIDs names each route's function, by its group. An id that has lost something of the names ends in
// their digest, whatever other tables there are. Plain names can still run together, as a_b.c and a.b_c do.
// Then the table that the configuration selects first keeps the id, so one that is added at the end changes none.
func (s *stack) functionIDs() map[string]string {
	patterns := Patterns(s.Config)
	rank := func(table change.Name) int {
		return slices.IndexFunc(patterns, func(pattern string) bool { return config.MatchTable(pattern, table) })
	}
	routes := slices.Clone(s.Routes)
	slices.SortStableFunc(routes, func(a, b route) int { return cmp.Compare(rank(a.Name), rank(b.Name)) })
	ids := map[string]string{}
	taken := map[string]bool{}
	for _, r := range routes {
		id := r.words()
		names := []string{r.Sink.Name, r.Database, r.Name.Table}
		if taken[id] || slices.ContainsFunc(names, func(name string) bool { return !plainName.MatchString(name) }) {
			id += digest(r.Group)
		}
		taken[id] = true
		ids[r.Group] = id
	}
	return ids
}

func (r route) words() string { return logicalID(r.Sink.Name, r.Database, r.Name.Table) }

var word = regexp.MustCompile(`[A-Za-z0-9]+`)

// logicalID turns dev, bi_portal and new_users into DevBiPortalNewUsers.
func logicalID(names ...string) (id string) {
	for _, w := range word.FindAllString(strings.Join(names, " "), -1) {
		id += strings.ToUpper(w[:1]) + w[1:]
	}
	return id
}

func digest(text string) string { return fmt.Sprintf("%.3x", sha256.Sum256([]byte(text))) }
