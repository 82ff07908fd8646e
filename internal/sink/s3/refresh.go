package s3

import (
	"context"
	"errors"
	"hash/maphash"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/bookkeeping"
)

const (
	// longListing is the count of files from which a listing is worth sparing. It then stands for so many
	// times as long as it took, unless the sink applies a batch.
	longListing = 1000
	listingRest = 10
	// maxRestarts is how often one refresh begins again because files were deleted under it.
	maxRestarts = 5
)

// withIndex brings a table's part of the index up to date, and has a function use it alone.
func (l *lake) withIndex(ctx context.Context, route sink.Route, table *change.Table, use func(*indexed) error) (err error) {
	l.indexMu.Lock()
	defer l.indexMu.Unlock()
	if l.index == nil {
		l.index, err = openIndex()
		if err != nil {
			return err
		}
	}
	f, err := l.refresh(ctx, route, table)
	for restarts := 0; errors.Is(err, errGone) && restarts < maxRestarts; restarts++ {
		f, err = l.refresh(ctx, route, table)
	}
	if err == nil {
		err = use(f)
	}
	if errors.As(err, new(indexError)) {
		l.index.close()
		l.index = nil
	}
	if errors.Is(err, errGone) {
		return sink.ErrChanged
	}
	return err
}

// Close implements sink.Sink.
func (l *lake) Close() {
	l.indexMu.Lock()
	defer l.indexMu.Unlock()
	if l.index != nil {
		l.index.close()
		l.index = nil
	}
}

// refresh takes in the folder's new files, or all of them if one that it knows has changed or gone.
func (l *lake) refresh(ctx context.Context, route sink.Route, table *change.Table) (*indexed, error) {
	_, state, err := l.bucket.Load(ctx, route)
	if err != nil {
		return nil, err
	}
	root := l.bucket.root(route)
	f := l.index.folders[root]
	fits := f != nil && slices.Equal(f.key, table.Key)
	if fits && f.state == state && time.Now().Before(f.trusted) {
		return f, nil
	}
	began := time.Now()
	files, err := l.bucket.queried(ctx, root)
	if err != nil {
		return nil, err
	}
	trusted := time.Now().Add(listingRest * time.Since(began))
	hash := func(o bookkeeping.Object) uint64 { return maphash.String(l.index.seed, o.Key+" "+o.ETag) }
	known := 0
	for _, object := range files {
		if fits && f.files[hash(object)] {
			known++
		}
	}
	if !fits || known < len(f.files) {
		f, err = l.index.reset(root, table.Key)
		if err != nil {
			return nil, err
		}
	}
	f.trusted = time.Time{}
	if len(f.files) < len(files) {
		if err := l.checkTypes(ctx, route); err != nil {
			return nil, err
		}
	}
	// The newest come first, since a removal among them spares the index the older rows. Their files are read all
	// the same, as the query fails on any that is damaged.
	for _, object := range slices.Backward(files) {
		if !f.files[hash(object)] {
			if err := l.takeFile(ctx, route, f, object); err != nil {
				return nil, err
			}
		}
		f.files[hash(object)] = true
	}
	if len(files) >= longListing {
		f.state = state
		f.trusted = trusted
	}
	return f, nil
}

// queried lists the files that the manual's query reads, whoever has written them.
func (b *bucket) queried(ctx context.Context, root string) (files []bookkeeping.Object, _ error) {
	for object, err := range b.List(ctx, bookkeeping.Listing{Prefix: root}) {
		if err != nil {
			return nil, err
		}
		if strings.Count(object.Key[len(root):], "/") == 1 && strings.HasSuffix(object.Key, "."+b.extension()) {
			files = append(files, object)
		}
	}
	return files, nil
}

// checkTypes keeps a comparison from calling rows equal that a query gives in another type, or not at all.
func (l *lake) checkTypes(ctx context.Context, route sink.Route) error {
	s, applied, err := l.look(ctx, route)
	if err != nil || s == nil {
		return err
	}
	if _, retyped := s.against(applied.Definition); len(retyped) > 0 {
		return sink.Incomparable{Cause: problem.New(problem.Leftover, retypedReason(retyped), l.cure(route))}
	}
	return nil
}

func (l *lake) takeFile(ctx context.Context, route sink.Route, f *indexed, object bookkeeping.Object) error {
	return l.bucket.read(ctx, object, func(content *io.SectionReader) error {
		if err := f.exec("BEGIN"); err != nil {
			return err
		}
		err := errors.Join(l.bucket.eachRow(content, f.take), f.exec("COMMIT"))
		if err == nil || errors.As(err, new(indexError)) {
			return err
		}
		return sink.Incomparable{Cause: problem.Errorf("delete that file, then "+l.cure(route), "%w", err), Damaged: true}
	})
}
