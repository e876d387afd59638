package supervise

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// connect returns the child's three streams. childEnds are the streams that were opened here: the caller closes them
// once the child has started, or on an error.
func (p *Process) connect(spec Spec) (streams, childEnds []*os.File, err error) {
	for fd, stream := range []any{spec.Stdin, spec.Stdout, spec.Stderr} {
		if f, isFile := stream.(*os.File); isFile {
			streams = append(streams, f)
			continue
		}

		var f *os.File
		switch {
		case stream == nil:
			f, err = os.OpenFile(os.DevNull, os.O_RDWR, 0)
		case fd == syscall.Stdin:
			f, err = p.pipeFrom(spec.Stdin)
		case fd == syscall.Stderr && spec.Stderr == spec.Stdout:
			// One pipe for both keeps their order, and the writer has one caller.
			streams = append(streams, streams[syscall.Stdout])
			continue
		default:
			f, err = p.pipeTo(stream.(io.Writer))
		}
		if err != nil {
			return nil, childEnds, err
		}
		streams = append(streams, f)
		childEnds = append(childEnds, f)
	}
	return streams, childEnds, nil
}

// pipeFrom returns the child's end of a pipe that is filled from a reader.
func (p *Process) pipeFrom(from io.Reader) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}

	p.pipes = append(p.pipes, w)
	go func() {
		_, _ = io.Copy(w, from) // a child need not read its input
		_ = w.Close()
	}()
	return r, nil
}

// pipeTo returns the child's end of a pipe that is emptied into a writer.
func (p *Process) pipeTo(to io.Writer) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}

	p.pipes = append(p.pipes, r)
	p.copying.Go(func() {
		_, err := io.Copy(to, r)
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			copyBuffered(to, r)
		case err != nil:
			_, _ = io.Copy(io.Discard, r) // a failed writer must not block the child
		}
	})
	return w, nil
}

// copyBuffered copies what a pipe holds now, without waiting for more. A slow writer
// may have left the end of the child's output there.
func copyBuffered(to io.Writer, pipe *os.File) {
	const largestPipe = 1 << 20

	raw, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) { // it fails only on a closed file
		held := make([]byte, largestPipe)
		if n, _ := syscall.Read(int(fd), held); n > 0 {
			_, _ = to.Write(held[:n]) // the writer keeps its own error
		}
	})
}

// finishOutput waits until the child's output is copied, and closes the pipes.
// The wait for more is bounded, because a spared descendant may hold a pipe open for ever.
func (p *Process) finishOutput() {
	for _, pipe := range p.pipes {
		_ = pipe.SetDeadline(time.Now().Add(drainWait)) // the stdin pipe may be closed
	}
	p.copying.Wait()
	closeAll(p.pipes)
}

// Inherited returns whichever of the descriptors 3 to 9 this process was started with, for a Spec's Files. A shell can
// name no others, and a higher descriptor reaches a child by itself.
func Inherited() (files []*os.File) {
	const first, last = 3, 9
	for fd := first; fd <= last; fd++ {
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if err == nil && flags&unix.FD_CLOEXEC == 0 { // each of our own has that flag
			files = append(files, make([]*os.File, fd-first-len(files))...)
			files = append(files, os.NewFile(uintptr(fd), "inherited"))
		}
	}
	return files
}

func closeAll(files []*os.File) {
	for _, f := range files {
		_ = f.Close() // pipes have nothing to flush, and may be closed twice
	}
}
