package supervise

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

const maxOutput = 64 * text.MiB

// cappedBuffer refuses to grow past maxOutput.
type cappedBuffer []byte

func (c *cappedBuffer) Write(p []byte) (int, error) {
	if len(*c)+len(p) > maxOutput {
		return 0, fmt.Errorf("printed over %s", text.Size(maxOutput))
	}
	*c = append(*c, p...)
	return len(p), nil
}

// Output runs a helper and returns its stdout. A non-zero exit is an error
// that quotes what it said, less the credentials in its environment.
func Output(ctx context.Context, spec Spec, limit time.Duration) ([]byte, error) {
	var secrets secret.Set
	secrets.RecognizeForms()
	secrets.AddEnv(envvar.Parse(spec.Env))

	var stdout cappedBuffer
	stderr := NewTail(secrets)
	spec.Stdout = &stdout
	spec.Stderr = stderr
	exit, err := Run(ctx, spec, limit)
	if err != nil || exit.Code == 0 {
		return stdout, err
	}

	said := cmp.Or(stderr.LastLine(), secrets.Line(string(stdout), maxTailLine))
	return stdout, &Failure{Code: exit.Code, Said: said}
}
