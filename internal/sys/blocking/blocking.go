// Package blocking lets a caller give up on work that cannot be interrupted.
package blocking

import "context"

// Call returns what work returns, or the cause of ctx if that ends first. The
// work then goes on unseen, so it must write to nothing that the caller uses.
func Call[T any](ctx context.Context, work func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}

	done := make(chan result, 1)
	go func() {
		value, err := work()
		done <- result{value, err}
	}()

	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		var none T
		return none, context.Cause(ctx)
	}
}
