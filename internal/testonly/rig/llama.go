package rig

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// llamaTemplate ends the prompt with a token that says which step is next. A request without tools asks for a summary.
const llamaTemplate = `{%- if tools %}<|system|>{{ tools | tojson }}<|end|>{% endif %}
{%- for message in messages %}<|{{ message.role }}|>{{ message.content or '' }}
{%- for call in message.tool_calls or [] %}<tool_call>{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}</tool_call>{% endfor %}<|end|>
{%- endfor %}
{%- if add_generation_prompt %}
{%- set last = messages[-1].content or '' %}
{%- if 'Summarize the record' in last or 'Noted.' in last %}<|answer|>
{%- elif 'Wrote ' in last %}<|finish|>
{%- elif 'READ' in last and 'compacted' not in last %}<|read|>
{%- else %}<|assistant|>{% endif %}
{%- endif %}`

// llamaChains are the steps: to read the file big if the prompt says READ, to write out.md, to finish, and to answer.
// Arguments are in the order of the tool's schema: the server aborts at a token that its grammar forbids.
var llamaChains = [][]string{
	{"<|read|>", `<tool_call>{"name": "Read", "arguments": {"file_path": "big"}}`, "</tool_call>"},
	{"<|assistant|>", `<tool_call>{"name": "Write", "arguments": {"content": "hello", "file_path": "out.md"}}`, "</tool_call>"},
	{"<|finish|>", `<tool_call>{"name": "finish", "arguments": {"status": "done"}}`, "</tool_call>"},
	{"<|answer|>", "All is well."},
}

// Llama is a real llama-server on loopback, with a made-up model that takes the steps of llamaChains.
type Llama struct {
	URL string
	cmd *exec.Cmd
}

// StartLlama returns once the server has loaded its model. dir takes its files, and window is in tokens.
func StartLlama(program, dir, window string) (*Llama, error) {
	model := filepath.Join(dir, "chain.gguf")
	template := filepath.Join(dir, "chain.jinja")
	err := cmp.Or(os.WriteFile(model, chainModel(llamaChains), 0o600), os.WriteFile(template, []byte(llamaTemplate), 0o600))
	if err != nil {
		return nil, err
	}

	free := httptest.NewServer(nil)
	free.Close()
	address, _ := url.Parse(free.URL)
	l := &Llama{URL: free.URL, cmd: exec.Command(program, "--model", model, "--jinja", "--chat-template-file", template,
		"--host", "127.0.0.1", "--port", address.Port(), "--ctx-size", window, "--parallel", "1", "--threads", "1", "--offline")}
	l.cmd.Env = []string{"HOME=" + dir}
	stderr, err := l.cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := l.cmd.Start(); err != nil {
		return nil, err
	}

	var log strings.Builder
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		log.WriteString(lines.Text() + "\n")
		if strings.Contains(lines.Text(), "server is listening") {
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			return l, nil
		}
	}
	l.Stop()
	return nil, fmt.Errorf("%s ended before it listened:\n%s", program, &log)
}

// Stop ends it.
func (l *Llama) Stop() {
	_ = l.cmd.Process.Kill()
	_ = l.cmd.Wait() // it was killed
}
