//go:build upgrade

// Package upgrade proves that today's binwake goes on from what the released one has stored.
//
// Both are driven from outside, through their commands, so nothing here depends on the Go types of either.
package upgrade

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
)

// releasedCommit is the release that users run.
const releasedCommit = "b8327f309870240c22e5bf9e993e9bd119a20638"

func TestMain(m *testing.M) {
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "testing", "AWS_SECRET_ACCESS_KEY": "testing", "AWS_SESSION_TOKEN": "", "AWS_REGION": "us-east-1", "AWS_PROFILE": "",
		// The S3 sink names its own endpoint, and nothing else may reach AWS.
		"AWS_ENDPOINT_URL": "http://127.0.0.1:1",
	} {
		_ = os.Setenv(name, value)
	}
	rig.Main(m)
}

// releasedBinary builds the released commit into the user's cache, the first time.
func releasedBinary(t testing.TB) string {
	t.Helper()
	dir, err := server.Cached("release-"+releasedCommit, func(dir string) error { return buildRelease(t.Context(), dir) })
	rig.Must(t, err)
	return filepath.Join(dir, "binwake")
}

func buildRelease(ctx context.Context, dir string) error {
	const repository = "../.."
	if err := server.Run(ctx, "git", "-C", repository, "cat-file", "-e", releasedCommit+"^{commit}"); err != nil {
		return fmt.Errorf("the released commit %s is not in this clone; fetch the history with git fetch --unshallow\n%w", releasedCommit, err)
	}
	source := filepath.Join(dir, "source")
	if err := os.MkdirAll(source, 0o755); err != nil {
		return err
	}
	archive := filepath.Join(source, "release.tar")
	for _, argv := range [][]string{
		{"git", "-C", repository, "archive", "--output", archive, releasedCommit},
		{"tar", "-xf", archive, "-C", source},
		{"go", "build", "-C", source, "-buildvcs=false", "-o", filepath.Join(dir, "binwake"), "./scripts/binwake"},
	} {
		if err := server.Run(ctx, argv...); err != nil {
			return err
		}
	}
	return os.RemoveAll(source)
}
