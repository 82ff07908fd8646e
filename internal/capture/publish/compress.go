package publish

import (
	"bytes"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/twmb/franz-go/pkg/kgo"
)

// framedSnappy compresses a batch in blocks of 32 KiB, as Kafka's own client does. A broker reads those through
// one small buffer, whereas a batch that is one block costs it several arrays of the batch's size.
type framedSnappy struct{}

func (framedSnappy) Compress(into *bytes.Buffer, batch []byte, _ ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	into.Grow(snappy.MaxEncodedLen(len(batch)))
	return xerial.Encode(into.AvailableBuffer(), batch), kgo.CodecSnappy
}
