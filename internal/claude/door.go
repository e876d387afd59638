package claude

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const (
	// Name is the name of the CLI, and of the door: our applet that stands in front of the CLI.
	Name = "claude"
	// Umbrella is the name of our own binary.
	Umbrella = "chokepoint"

	// HeadSize is how much of a program is read to tell what it is.
	HeadSize = 8 * text.KiB
	// maxWrappers ends a loop between the door and a script that has no CLI to find.
	maxWrappers = 8
)

// IsDoor reports whether a program is chokepoint under the CLI's name, or a script that runs chokepoint claude.
func IsDoor(path string) bool {
	if filepath.Base(path) != Name {
		return false
	}
	self, _ := os.Executable()
	if filepath.Base(files.Real(path)) == Umbrella || files.Same(path, self) {
		return true
	}

	for line := range strings.Lines(scriptOf(path)) {
		words := strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(line))
		isCall := len(words) > 2 && words[0] == "exec" && filepath.Base(words[1]) == Umbrella && words[2] == Name
		if isCall {
			return true
		}
	}
	return false
}

// Head is the beginning of a program, or nil.
func Head(program string) []byte {
	f, err := os.OpenFile(program, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a FIFO of that name would block
	if err != nil {
		return nil
	}
	defer f.Close()

	head := make([]byte, HeadSize)
	n, _ := io.ReadFull(f, head)
	return head[:n]
}

// scriptOf returns the beginning of a script, or "" for a binary.
func scriptOf(program string) string {
	if head := Head(program); bytes.HasPrefix(head, []byte("#!")) {
		return string(head)
	}
	return ""
}

// NoteWrapper notes in env that program, which is about to be started as the CLI, is a
// wrapper script. A script that looks for claude by itself, as a version manager's does,
// may find the door. The door must then not start the same script again.
func NoteWrapper(env envvar.Env, program string) {
	script := scriptOf(program)
	mayLook := strings.Contains(script, Name) && !strings.Contains(script, "env node")
	if mayLook {
		env[envvar.Wrappers.Name()] = strings.TrimPrefix(env.Get(envvar.Wrappers)+":"+program, ":")
	}
}
