package tool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/guard"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// maxEdited bounds a file that Edit holds in memory, both before and after the edit.
const maxEdited = 32 * text.MiB

type writeArgs struct {
	Path    string `json:"file_path"`
	Content string `json:"content"`
}

func (w *Toolbox) write() Tool {
	parameters := []Parameter{pathParameter, {Name: "content", Required: true, Type: String}}
	const description = "Create or replace a file, and the folders above it."

	return New(guard.Write, description, parameters, func(args writeArgs) (Action, error) {
		return Action{Access: w.at(args.Path), Run: args.run}, nil
	})
}

func (args writeArgs) run(_ context.Context, path string, out *Output) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	if err := overwrite(path, args.Content); err != nil {
		return err
	}
	out.Printf("Wrote %d bytes to %s.", len(args.Content), path)
	return nil
}

type editArgs struct {
	Path string `json:"file_path"`
	Old  string `json:"old_string"`
	New  string `json:"new_string"`
	All  bool   `json:"replace_all"`
}

func (w *Toolbox) edit() Tool {
	parameters := []Parameter{
		pathParameter,
		{Name: "old_string", Required: true, Type: String},
		{Name: "new_string", Required: true, Type: String},
		{Name: "replace_all", Type: Boolean},
	}
	const description = "Replace an exact piece of text in a file. It must occur once, unless replace_all is set."

	return New(guard.Edit, description, parameters, func(args editArgs) (Action, error) {
		if args.Old == "" || args.Old == args.New {
			return Action{}, errors.New("old_string must be neither empty nor the same as new_string")
		}
		return Action{Access: w.at(args.Path), Run: args.run}, nil
	})
}

func (args editArgs) run(_ context.Context, path string, out *Output) error {
	content, err := readWhole(path)
	if err != nil {
		return err
	}

	// Read shows no CRs, so the model's strings have none.
	allCRLF := strings.Contains(content, "\n") && strings.Count(content, "\n") == strings.Count(content, "\r\n")
	if allCRLF || !strings.Contains(content, args.Old) {
		toCRLF := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
		args.Old = toCRLF.Replace(args.Old)
		args.New = toCRLF.Replace(args.New)
	}

	count := strings.Count(content, args.Old)
	switch {
	case count == 0:
		return errors.New("old_string is not in the file; read it, and copy the text exactly")
	case count > 1 && !args.All:
		return fmt.Errorf("old_string occurs %d times; give more of the text around it, or set replace_all", count)
	case len(content)+count*(len(args.New)-len(args.Old)) > maxEdited:
		return fmt.Errorf("the file would be over the limit of %s", text.Size(maxEdited))
	}

	if err := overwrite(path, strings.ReplaceAll(content, args.Old, args.New)); err != nil {
		return err
	}
	out.Printf("Replaced %d in %s.", count, path)
	return nil
}

// readWhole reads a file without converting any bytes, since Edit writes them back.
func readWhole(path string) (string, error) {
	f, err := openRegular(path, os.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer f.Close()

	data, err := io.ReadAll(io.LimitReader(f, maxEdited+1))
	if len(data) > maxEdited {
		return "", fmt.Errorf("the file is over the limit of %s", text.Size(maxEdited))
	}
	return string(data), err
}
