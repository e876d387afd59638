package claudecli

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// continuedTranscript is the transcript of the session that the call continues, or "".
func (a *doorAgent) continuedTranscript() string {
	if !a.relay.Has("--continue") {
		return a.transcriptOf(a.relay.Value("--resume"))
	}

	// This is how the CLI names a project's folder.
	project := strings.Map(func(c rune) rune {
		if c <= unicode.MaxASCII && unicode.In(c, unicode.Letter, unicode.Digit) {
			return c
		}
		return '-'
	}, files.Real(a.job.Cwd))
	dir := filepath.Join(filepath.Dir(a.staging()), project)

	var latest string
	var written time.Time
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && strings.HasSuffix(entry.Name(), transcriptSuffix) && info.ModTime().After(written) {
			latest = filepath.Join(dir, entry.Name())
			written = info.ModTime()
		}
	}
	return latest
}

// costOf is what a transcript's session has cost, which the CLI will count again. The CLI records the total
// near the transcript's end.
func costOf(transcript string) float64 {
	return lastLine(transcript, `{"type":"cost-state"`).Get("totalCostUSD").Num
}

// prompt returns the call's prompt. One that came as text on stdin went straight to the CLI, which has recorded it.
func (s *relayed) prompt() string {
	if s.job.Prompt != "" || s.relay.Stdin == nil || s.relay.StreamsInput() {
		return s.job.Prompt
	}
	return lastLine(s.transcriptOf(s.summary.SessionID), `{"type":"queue-operation","operation":"enqueue"`).Get("content").Str
}

// lastLine returns the last line that begins with start, if that is near a transcript's end.
func lastLine(transcript, start string) gjson.Result {
	f, err := os.Open(transcript)
	if err != nil {
		return gjson.Result{}
	}
	defer f.Close()

	_, _ = f.Seek(-text.MiB, io.SeekEnd) // a shorter file is read whole
	tail, _ := io.ReadAll(io.MultiReader(strings.NewReader("\n"), f))
	at := bytes.LastIndex(tail, []byte("\n"+start))
	if at < 0 {
		return gjson.Result{}
	}
	return gjson.ParseBytes(tail[at:])
}
