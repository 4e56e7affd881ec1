package module

import (
	"context"
	"sync"
	"time"
)

// preview is one look at a server, from which a fleet drafts all of its plans. It lets a back end
// read a listing once in place of each object, and note what earlier plans will leave.
type preview struct {
	began time.Time
	// known maps keys to results.
	known sync.Map
}

type previewKey struct{}

// WithPreview begins a preview. Nothing may be written under the context.
func WithPreview(ctx context.Context) context.Context {
	return context.WithValue(ctx, previewKey{}, &preview{began: time.Now()})
}

// Live leaves any preview, for reads that wait for something to change.
func Live(ctx context.Context) context.Context { return context.WithValue(ctx, previewKey{}, nil) }

// InPreview tells whether reads may come from a preview.
func InPreview(ctx context.Context) bool { return ctx.Value(previewKey{}) != nil }

// ReadTime is a time before all that is read under the context from now on.
func ReadTime(ctx context.Context) time.Time {
	if p, ok := ctx.Value(previewKey{}).(*preview); ok {
		return p.began
	}
	return time.Now()
}

// Remember calls read once for each key and type of a preview, and every time outside one.
func Remember[T any](ctx context.Context, key string, read func() (T, error)) (T, error) {
	p, ok := ctx.Value(previewKey{}).(*preview)
	if !ok {
		return read()
	}
	type typedKey struct{ key string }
	once, _ := p.known.LoadOrStore(typedKey{key}, sync.OnceValues(read))
	return once.(func() (T, error))()
}

// Notes is a map of the preview's, in which a back end keeps what earlier plans will leave.
// Outside a preview it is always empty. It is not safe for concurrent writes.
func Notes[K comparable, V any](ctx context.Context, key string) map[K]V {
	notes, _ := Remember(ctx, key, func() (map[K]V, error) { return map[K]V{}, nil })
	return notes
}
