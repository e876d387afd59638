package registry

import (
	"cmp"
	"errors"
	"io"
	"os"

	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// maxLog keeps a worker that floods from filling the disk.
const maxLog = 1024 * text.MiB

// Log is a file in a run's folder, made at the first write, with secrets
// masked. Writing never fails, so that a full disk does not stop supervision;
// Close reports what went wrong.
type Log struct {
	masked secret.Writer
	file   logFile
}

// logFile keeps its first error, and drops all that is written after it.
type logFile struct {
	path string
	// start is os.O_TRUNC or os.O_APPEND.
	start int
	f     *os.File
	size  int
	err   error
}

// Log returns a file of a run's folder, to be written from its start.
func (r Registry) Log(id, name string, secrets secret.Set) *Log {
	l := &Log{file: logFile{path: r.RunPath(id, name), start: os.O_TRUNC}}
	l.masked = secret.Writer{Secrets: secrets, To: &l.file}
	return l
}

// Appending makes the log keep what an earlier attempt has written. Call it before any write.
func (l *Log) Appending() *Log {
	l.file.start = os.O_APPEND
	return l
}

func (l *Log) Write(p []byte) (int, error) { return l.masked.Write(p) }

func (l *logFile) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	if l.size == 0 {
		l.f, l.err = state.Open(l.path, os.O_WRONLY|l.start)
	}

	l.size += len(p)
	if l.size > maxLog {
		l.err = cmp.Or(l.err, errors.New("it is over the limit of "+text.Size(maxLog)))
	}
	if l.err == nil {
		_, l.err = l.f.Write(p)
	}
	return len(p), nil
}

// Close may be called more than once.
func (l *Log) Close() error {
	_ = l.masked.Flush() // logFile keeps the error
	if f := l.file.f; f != nil {
		closeErr := f.Close()
		l.file.f = nil
		l.file.err = cmp.Or(l.file.err, closeErr)
	}
	return l.file.err
}

// KeepReply writes a run's reply. It masks the reply as a whole, and not by lines as a Log does, so that JSON stays JSON.
func (r Registry) KeepReply(id, reply string, secrets secret.Set) error {
	log := r.Log(id, ReplyFile, secret.Set{})
	_, _ = io.WriteString(log, secrets.Mask(reply)) // Close reports the error
	return log.Close()
}
