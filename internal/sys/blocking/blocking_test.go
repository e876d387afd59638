package blocking_test

import (
	"context"
	"errors"
	"io"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/sys/blocking"
)

func TestCallReturnsTheResult(t *testing.T) {
	got, err := blocking.Call(t.Context(), func() (int, error) { return 7, io.EOF })
	if got != 7 || !errors.Is(err, io.EOF) {
		t.Errorf("got %d, %v", got, err)
	}
}

func TestCallGivesUpWithTheCause(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("enough")
	unblock := make(chan struct{})
	defer close(unblock)

	got, err := blocking.Call(ctx, func() (int, error) {
		cancel(cause)
		<-unblock
		return 7, nil
	})
	if got != 0 || !errors.Is(err, cause) {
		t.Errorf("got %d, %v", got, err)
	}
}
