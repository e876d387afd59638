package door

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Input is the caller's stream of messages, vetted line by line for the CLI to read.
type Input struct {
	lines *bufio.Reader
	vet   func(line []byte) ([]byte, error)
	ended func(cause error)
	rest  []byte
}

// NewInput returns an Input that passes each line to vet. vet returns the line's replacement, or an error that ends the
// input. ended is called when the input ends, with that error, a read error, or nil at EOF.
func NewInput(from io.Reader, vet func(line []byte) ([]byte, error), ended func(cause error)) *Input {
	return &Input{lines: bufio.NewReaderSize(from, 64*text.KiB), vet: vet, ended: ended}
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

// next vets one more line. It returns io.EOF at the end of the input, whatever the cause.
func (in *Input) next() error {
	line, err := in.readLine()
	line = bytes.TrimSpace(line)
	if len(line) > 0 && (err == nil || errors.Is(err, io.EOF)) {
		in.rest, err = in.vet(append(line, '\n'))
	}

	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.EOF):
		in.ended(nil)
	default:
		in.ended(err)
	}
	return io.EOF
}

// readLine looks at each byte once. A bufio.Scanner would search a long line again after each read from a pipe.
func (in *Input) readLine() ([]byte, error) {
	var line []byte
	for {
		piece, err := in.lines.ReadSlice('\n')
		if len(line)+len(piece) > MaxMessage {
			return nil, fmt.Errorf("a line on stdin is over the limit of %s", text.Size(MaxMessage))
		}

		line = append(line, piece...)
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}
