package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/mysql/catalog"
	"github.com/binwake/binwake/internal/mysql/dbconn"
	"github.com/binwake/binwake/internal/mysql/sqltext"
	"github.com/binwake/binwake/internal/problem"
)

// minRetention lets an outage last over a night.
const minRetention = 24 * time.Hour

// switchGTIDsOn has the steps in order, since under ON the server refuses to send an older transaction.
const switchGTIDsOn = "set enforce_gtid_consistency = ON, and gtid_mode to OFF_PERMISSIVE and then ON_PERMISSIVE; " +
	"set gtid_mode = ON only once binwake status shows that capture has caught up"

// An Aurora cluster's address can lead to a reader for some seconds after a failover.
const (
	readerReason = "the server is read-only and has no binlog, as Aurora's readers are"
	readerCure   = "unless a failover is under way, point the source at the writer"
)

func isReader(variables map[string]string) bool {
	return variables["log_bin"] != "ON" && variables["innodb_read_only"] == "ON"
}

// findings collects what doctor's checks find.
type findings []problem.Finding

func (f *findings) fail(reason, cure string) {
	*f = append(*f, problem.Finding{Problem: *problem.New("", reason, cure)})
}

func (f *findings) warn(reason, cure string) {
	*f = append(*f, problem.Finding{Problem: *problem.New("", reason, cure), Warning: true})
}

// addError does nothing with a nil error.
func (f *findings) addError(err error) {
	if err != nil {
		*f = append(*f, problem.Finding{Problem: *problem.Of(dbconn.Scrub(err), "", "")})
	}
}

// Check implements source.Inspector.
func (s *Source) Check(ctx context.Context) ([]problem.Finding, error) {
	server, err := s.describe(ctx)
	if err != nil {
		return nil, dbconn.Scrub(err)
	}
	found := &findings{}
	found.addError(s.checkLogging(ctx, server, found))
	found.addError(s.checkVariables(ctx, found))
	found.addError(s.checkRetention(ctx, found))
	found.addError(s.checkGrants(ctx, server, found))
	return *found, nil
}

// checkLogging shows what capture finds at every connection: catalog.Logging judges for both.
func (s *Source) checkLogging(ctx context.Context, server *catalog.Server, found *findings) error {
	logging, err := server.Logging(ctx, s.db)
	if logging == nil || err != nil && !dbconn.IsDenied(err) { // checkGrants names the privilege
		return err
	}
	filtered, err := logging.FilteredOut(ctx, s.db, s.settings)
	for _, p := range slices.Concat(logging.Unusable(), logging.Omissions(filtered)) {
		found.addError(p)
	}
	if logging.Filters() && len(filtered) == 0 {
		found.warn("the binlog is filtered by database, so it lacks any ALTER or TRUNCATE "+
			"from a session whose default database is not logged",
			"remove binlog-do-db and binlog-ignore-db from my.cnf, and restart the source")
	}
	return err
}

func setVariable(assignment string) string {
	return "set " + assignment + " in my.cnf or the parameter group"
}

// checkVariables finds a reader, and warns of the settings under which capture works less well.
func (s *Source) checkVariables(ctx context.Context, found *findings) error {
	variables, err := catalog.Variables(ctx, s.db)
	if err != nil {
		return err
	}
	if isReader(variables) {
		found.fail(readerReason, readerCure)
	}
	if image := variables["binlog_row_image"]; !strings.HasPrefix(image, "FULL") {
		found.warn("binlog_row_image is "+image+", so capture has to read changed rows from the source again; "+
			"under a filter it reads the whole table for a delete, which consumers of another tool's format never get",
			setVariable("binlog_row_image = FULL"))
	}
	if options := variables["binlog_row_value_options"]; options != "" {
		found.warn("binlog_row_value_options is "+options+", so capture has to read changed JSON from the source again",
			setVariable("binlog_row_value_options = ''"))
	}
	if mode, ok := variables["gtid_mode"]; ok && mode != "ON" {
		found.warn("gtid_mode is "+mode+", so after a failover every table has to be read again", switchGTIDsOn)
	}
	return nil
}

func (s *Source) checkRetention(ctx context.Context, found *findings) error {
	retention, err := catalog.BinlogRetention(ctx, s.db)
	if err != nil || retention.Forever {
		return err
	}
	cure := setVariable("binlog_expire_logs_seconds = 604800 (before MySQL 8, expire_logs_days = 7)")
	if retention.RDS {
		cure = "CALL mysql.rds_set_configuration('binlog retention hours', 168)"
	}
	switch {
	case retention.Time == 0:
		found.fail("binlog retention hours is not set, so RDS may purge the binlog before capture has read it", cure)
	case retention.Time < minRetention:
		found.warn(fmt.Sprintf("the binlog is kept for only %s, and after a longer outage every table has to be read again",
			retention.Time), cure)
	}
	return nil
}

// checkGrants tries statements that need each privilege, since one may come through a role.
func (s *Source) checkGrants(ctx context.Context, server *catalog.Server, found *findings) error {
	account, err := catalog.Account(ctx, s.db)
	if err != nil {
		return err
	}
	lacks := func(privilege string) {
		found.fail("the user lacks "+privilege, "on the source, GRANT "+privilege+" ON *.* TO "+account)
	}
	if _, _, err := server.BinlogEnd(ctx, s.db); dbconn.IsDenied(err) {
		lacks("REPLICATION CLIENT")
	}
	if !s.mayReplicate(ctx, server) {
		lacks("REPLICATION SLAVE")
	}
	return nil
}

func (s *Source) mayReplicate(ctx context.Context, server *catalog.Server) bool {
	if server.MariaDB { // no statement needs just that privilege there
		grants, _ := dbconn.Texts(ctx, s.db, "SHOW GRANTS")
		return slices.ContainsFunc(grants, func(grant []string) bool {
			return strings.Contains(grant[0], "REPLICATION SLAVE") || strings.Contains(grant[0], "ALL PRIVILEGES ON *.*")
		})
	}
	statement := "SHOW REPLICAS"
	if server.Version < 80022 {
		statement = "SHOW SLAVE HOSTS"
	}
	_, err := dbconn.Texts(ctx, s.db, statement)
	return !dbconn.IsDenied(err)
}

// CheckTable implements source.Inspector.
func (s *Source) CheckTable(ctx context.Context, name change.Name) (*change.Table, []problem.Finding, error) {
	server, err := s.describe(ctx)
	if err != nil {
		return nil, nil, dbconn.Scrub(err)
	}
	var table *change.Table
	// The catalog shows a definition to a user who has any privilege on the table, so SELECT is tried first.
	_, err = dbconn.Texts(ctx, s.db, "SELECT * FROM "+sqltext.Table(name)+" LIMIT 0")
	if err == nil {
		table, err = server.Table(ctx, s.db, name)
	}
	var found findings
	switch {
	case dbconn.IsDenied(err):
		found.fail("the user may not read "+name.String(),
			"on the source, GRANT SELECT ON "+sqltext.Table(name)+" to the user")
		return nil, found, nil
	case errors.As(err, new(*catalog.UnreadableError)):
		found.fail(err.Error(), "list it in source.exclude_tables")
		return nil, found, nil
	case err != nil || table == nil:
		return nil, nil, dbconn.Scrub(err)
	}
	for _, key := range table.ForeignKeys {
		if (key.OnDelete != "" || key.OnUpdate != "") && !logsCascades(server) {
			found.warn(fmt.Sprintf("table %s has the cascading foreign key %s to %s, whose changes are not in the binlog",
				name, key.Name, key.Parent),
				"none is needed: capture reads the affected rows again, which costs the source some queries")
		}
	}
	return table, found, nil
}

// logsCascades reports whether a server's binlog has what foreign keys do to child rows.
func logsCascades(server *catalog.Server) bool { return !server.MariaDB && server.Version >= 90600 }
