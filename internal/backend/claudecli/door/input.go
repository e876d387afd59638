package door

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Input is the caller's stream of messages, as the CLI may have it.
type Input struct {
	lines *bufio.Scanner
	vet   func(line []byte) ([]byte, error)
	ended func(cause error)
	rest  []byte
}

// NewInput gives each line to vet, which returns what takes its place, or an error that ends the
// input. ended is told of that end, with nil if it is the caller's own.
func NewInput(from io.Reader, vet func(line []byte) ([]byte, error), ended func(cause error)) *Input {
	lines := bufio.NewScanner(from)
	lines.Buffer(make([]byte, 64*text.KiB), MaxMessage)
	return &Input{lines: lines, vet: vet, ended: ended}
}

func (in *Input) Read(p []byte) (int, error) {
	for len(in.rest) == 0 {
		if err := in.next(); err != nil {
			return 0, err
		}
	}

	n := copy(p, in.rest)
	in.rest = in.rest[n:]
	return n, nil
}

func (in *Input) next() (err error) {
	if !in.lines.Scan() {
		err = in.lines.Err()
		if errors.Is(err, bufio.ErrTooLong) {
			err = fmt.Errorf("a line on stdin is over the limit of %s", text.Size(MaxMessage))
		}
		in.ended(err)
		return io.EOF
	}

	line := bytes.TrimSpace(in.lines.Bytes())
	if len(line) == 0 {
		return nil
	}
	in.rest, err = in.vet(slices.Concat(line, []byte("\n")))
	if err != nil {
		in.ended(err)
		return io.EOF
	}
	return nil
}
