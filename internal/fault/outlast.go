package fault

import (
	"context"
	"time"
)

// Outlast returns a context that ends grace after ctx does, with the same cause.
func Outlast(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	longer, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() {
		time.AfterFunc(grace, func() { stop(Of(ctx)) })
	})
	return longer, func() {
		forget()
		stop(nil)
	}
}
