// Package datadir keeps what binwake stores on this machine to the user who runs it.
//
// It changes the modes of binwake's own files only, so the data directory may be a project's
// folder, or a volume that belongs to someone else.
package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/problem"
)

// names are the files and folders that binwake keeps at the top of the data directory.
var names = []string{
	"board", "bookkeeping", "broker", "format", "kafka", "large", "lock", "port", "reload", secretName, "state.json",
}

// leftovers matches, by folder, the temporary files that a kill can leave. Each is a dot, a name and a random number.
var leftovers = map[string]*regexp.Regexp{
	".":     regexp.MustCompile(`^\.(broker|format|port|probe|secret|state\.json)\d{6,}$`),
	"board": regexp.MustCompile(`^\..+\d{6,}$`),
	"large": regexp.MustCompile(`^\.[0-9a-f]{64}\d+$`),
}

// RemoveLeftovers is for the process that holds the directory's lock. It passes over what it cannot remove.
func RemoveLeftovers(dir string) {
	for folder, leftover := range leftovers {
		entries, _ := os.ReadDir(filepath.Join(dir, folder))
		for _, entry := range entries {
			if leftover.MatchString(entry.Name()) {
				_ = os.Remove(filepath.Join(dir, folder, entry.Name()))
			}
		}
	}
}

// ErrUnwritable marks a data directory in which binwake cannot create files.
var ErrUnwritable = errors.New("data_dir cannot be written to")

// Claim creates the data directory if need be, closes binwake's files in it to other users, and
// returns the secret. Whatever this process creates from then on is closed too.
func Claim(dir string, log *slog.Logger) (config.Secret, error) {
	// SQLite asks for 0644, and has no option for that.
	syscall.Umask(othersBits)
	owner, err := probe(dir)
	if err != nil {
		return "", err
	}
	for _, name := range names {
		if err := checkOwner(filepath.Join(dir, name), owner); err != nil {
			return "", err
		}
	}
	// This has to come before the modes change, as they are the only sign that the secret was exposed.
	if err := discardExposedSecret(dir, log); err != nil {
		return "", err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", problem.Errorf("choose a folder that binwake may list", "data_dir: %w", err)
	}
	if err := restrict(dir, entries, owner, func(name string) bool { return slices.Contains(names, name) }); err != nil {
		return "", err
	}
	return ensureSecret(dir)
}

// Restrict closes binwake's files in another folder to other users.
// Ours tells those files by their names.
func Restrict(dir string, ours func(name string) bool) error {
	// A folder that cannot be listed has nothing to close. Whoever writes to it reports what is wrong.
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil
	}
	return restrict(dir, entries, os.Geteuid(), ours)
}

// probe returns the owner of the files that this process creates in a folder. That is not the
// process's user on a file system that maps users, as NFS and a container's shared folders may.
func probe(dir string) (owner int, _ error) {
	unwritable := func(err error) error {
		return problem.Errorf("choose a folder that binwake may write to", "%w: %w", ErrUnwritable, err)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return 0, unwritable(err)
	}
	file, err := os.CreateTemp(dir, ".probe")
	if err != nil {
		return 0, unwritable(err)
	}
	defer os.Remove(file.Name())
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, fmt.Errorf("data_dir: %w", err)
	}
	if isOpen(info) {
		return 0, problem.Errorf("choose a folder on another file system, or mount this one with umask=077",
			"data_dir %s is on a file system that lets other users read every file", dir)
	}
	return ownerOf(info), nil
}

// checkOwner refuses another user's file. That user could read it whatever its mode, and would be
// locked out of what this process writes in its place.
func checkOwner(path string, owner int) error {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("data_dir: %w", err)
	}
	if ownerOf(info) != owner {
		return problem.Errorf(fmt.Sprintf("run binwake as that user, or give its files to user %d with chown -R", owner),
			"%s belongs to user %d, so binwake cannot keep it private", path, ownerOf(info))
	}
	return nil
}
