package tool

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/guard"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	defaultLines = 2000
	// maxHeldLine is how much of one line is looked at.
	maxHeldLine = text.MiB
)

var errBinary = errors.New("the file is not text in UTF-8")

type readArgs struct {
	Path   string `json:"file_path"`
	Offset int    `json:"offset"`
	Limit  int    `json:"limit"`
}

var pathParameter = Parameter{Name: "file_path", Required: true, Type: String}

func (w *Toolbox) read() Tool {
	parameters := []Parameter{
		pathParameter,
		{Name: "offset", Type: Integer, Description: "The first line, from 1"},
		{Name: "limit", Type: Integer, Description: "How many lines (default 2000)"},
	}
	const description = "Read a text file. Each line comes after its number and a tab, which are not in the file."

	return New(guard.Read, description, parameters, func(args readArgs) (Action, error) {
		if args.Limit <= 0 {
			args.Limit = defaultLines
		}
		return Action{Access: w.at(args.Path), Run: args.run}, nil
	})
}

func (args readArgs) run(ctx context.Context, path string, out *Output) error {
	first := max(1, args.Offset)
	last := 0
	err := eachLine(ctx, path, func(number int, line []byte) bool {
		last = number
		if number < first {
			return true
		}
		if number-first >= args.Limit || !out.addLine(fmt.Sprintf("%d\t", number), string(line)) {
			out.Printf("[There is more. Go on with offset %d.]", number)
			return false
		}
		return true
	})

	if err == nil && last < first {
		out.Printf("[The file has %d lines.]", last)
	}
	return err
}

// openRegular opens exactly the path that the guard checked: it follows no final symlink, and never blocks on a pipe.
func openRegular(path string, flag int) (*os.File, error) {
	f, err := os.OpenFile(path, flag|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0o666)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		_ = f.Close()
		return nil, fmt.Errorf("%s is not a plain file", path)
	}
	return f, nil
}

// eachLine visits a file's lines, without their endings, until visit returns false.
func eachLine(ctx context.Context, path string, visit func(number int, line []byte) bool) error {
	f, err := openRegular(path, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer f.Close()

	reader := bufio.NewReader(f)
	if start, _ := reader.Peek(reader.Size()); bytes.IndexByte(start, 0) >= 0 {
		return errBinary
	}

	var line []byte
	for number := 1; ctx.Err() == nil; {
		piece, goesOn, err := reader.ReadLine()
		if errors.Is(err, io.EOF) && len(line) == 0 {
			return nil
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}

		if len(line) < maxHeldLine {
			line = append(line, piece...)
		}
		if goesOn {
			continue
		}
		if !visit(number, line) {
			return nil
		}
		line = line[:0]
		number++
	}
	return context.Cause(ctx)
}
