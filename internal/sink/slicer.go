package sink

import (
	"context"
	"iter"
)

// Slicer is a sink that can write the slices of a large batch side by side, each as soon as it is decoded.
type Slicer interface {
	// ApplySlices takes a batch's records in their order, and returns how many of the first it has applied. It stops
	// at whatever is out of the ordinary, so it has no error: the rest go to Apply, which deals with the cause.
	ApplySlices(ctx context.Context, batch *Batch, slices iter.Seq[[]Record]) (applied int, result Result)
}
