package s3

import (
	"bytes"
	"compress/gzip"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/format/native"
)

// encodeJSONLines writes values as the records have them.
func encodeJSONLines(f *file) ([]byte, error) {
	encoder := native.NewEncoder(&change.Table{Columns: f.columns()})
	var lines []byte
	var row change.Row
	for i := range f.entries {
		row = f.entries[i].appendRow(row[:0])
		lines = append(encoder.AppendRow(lines, row), '\n')
	}
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	if _, err := zipped.Write(lines); err != nil {
		return nil, err
	}
	err := zipped.Close()
	return out.Bytes(), err
}
