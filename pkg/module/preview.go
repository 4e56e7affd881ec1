package module

import (
	"context"
	"sync"
	"time"
)

// preview caches the reads from which a fleet drafts all of its plans. It lets a back end read one listing instead of each
// object, and note what earlier plans will change.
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

// Live returns a context outside any preview, for reads that wait for something to change.
func Live(ctx context.Context) context.Context { return context.WithValue(ctx, previewKey{}, nil) }

// InPreview tells whether reads may come from a preview.
func InPreview(ctx context.Context) bool { return ctx.Value(previewKey{}) != nil }

// ReadTime returns a time that is no later than any read made under ctx from now on, even one served from a preview.
func ReadTime(ctx context.Context) time.Time {
	if p, ok := ctx.Value(previewKey{}).(*preview); ok {
		return p.began
	}
	return time.Now()
}

// Remember caches the result of read in the preview, by key and type. Outside a preview it calls read every time.
func Remember[T any](ctx context.Context, key string, read func() (T, error)) (T, error) {
	p, ok := ctx.Value(previewKey{}).(*preview)
	if !ok {
		return read()
	}
	type typedKey struct{ key string }
	once, _ := p.known.LoadOrStore(typedKey{key}, sync.OnceValues(read))
	return once.(func() (T, error))()
}

// Notes returns a map that lasts as long as the preview. A back end records in it what earlier plans will change. Outside a
// preview it is always empty. It is not safe for concurrent writes.
func Notes[K comparable, V any](ctx context.Context, key string) map[K]V {
	notes, _ := Remember(ctx, key, func() (map[K]V, error) { return map[K]V{}, nil })
	return notes
}
