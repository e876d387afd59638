package rig

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// unsigned is the signature that aimock gives all thinking. A [Vendor] puts a real one in its place.
const unsigned = "aimock-placeholder-signature"

// Vendor is a model's API in all three protocols of the built-in backend. It refuses a request that breaks a vendor's
// rule, and has aimock play the model for any other.
type Vendor struct {
	URL    string
	aimock *aimock
	server *httptest.Server

	mu  sync.Mutex
	log string
	// scripts has the replies that are still to come, by model, or under "" for any.
	scripts map[string][]string
	// refusals have not been taken yet.
	refusals []string
}

// StartVendor runs the llmock at that path. Each request becomes a line of logFile.
func StartVendor(llmock, logFile string) (*Vendor, error) {
	mock, err := startAIMock(llmock, logFile+".fixtures.json")
	if err != nil {
		return nil, err
	}
	v := &Vendor{aimock: mock, log: logFile}
	v.server = httptest.NewServer(v)
	v.URL = v.server.URL
	return v, v.Reset()
}

// Stop ends it.
func (v *Vendor) Stop() {
	v.aimock.server.Stop()
	v.server.Close()
}

// Reset forgets the script and the requests.
func (v *Vendor) Reset() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.scripts = map[string][]string{}
	if err := os.WriteFile(v.log, nil, 0o600); err != nil {
		return err
	}
	return v.aimock.control("reset", "")
}

// Script has a model, or any if that is "", give these replies in turn. Each is one of:
//
//	say TEXT
//	TOOL JSON + TOOL JSON ...
//	done                                a call of finish, and then the answer "Done."
//	{...}                               a fixture of aimock's, less its match
//	events JSON + JSON ...              a stream as it is, where $SIGNATURE signs the conversation
//	status CODE [HEADER=VALUE] BODY     an error as it is
func (v *Vendor) Script(model string, replies ...string) error {
	v.mu.Lock()
	defer v.mu.Unlock()

	var fixtures []string
	for _, reply := range replies {
		steps := []string{reply}
		if !isVerbatim(reply) {
			steps = fixturesFor(reply)
			fixtures = append(fixtures, steps...)
		}
		v.scripts[model] = append(v.scripts[model], steps...)
	}
	return v.aimock.add(model, fixtures)
}

func isVerbatim(reply string) bool {
	return strings.HasPrefix(reply, "events ") || strings.HasPrefix(reply, "status ")
}

// TakeRefusals returns the rules that requests have broken since the last call.
func (v *Vendor) TakeRefusals() []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	taken := v.refusals
	v.refusals = nil
	return taken
}

func (v *Vendor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body := peekBody(r)
	reply, refusal := v.take(r, body)
	if refusal != nil {
		refusal.send(w)
		return
	}

	request := gjson.ParseBytes(body)
	signature := signatureAfter(request, len(request.Get("messages").Array()))
	switch kind, rest, _ := strings.Cut(reply, " "); kind {
	case "events":
		w.Header().Set("Content-Type", "text/event-stream")
		for event := range strings.SplitSeq(strings.ReplaceAll(rest, "$SIGNATURE", signature), " + ") {
			_, _ = fmt.Fprintf(w, "data: %s\n\n", event)
		}
	case "status":
		sendStatus(w, rest)
	default:
		v.forward(w, r, signature)
	}
}

// take logs a request, and returns the next reply of its script or else its refusal.
func (v *Vendor) take(r *http.Request, body []byte) (reply string, refusal *violation) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if f, err := os.OpenFile(v.log, os.O_APPEND|os.O_WRONLY, 0); err == nil {
		defer f.Close()
		_, _ = fmt.Fprintf(f, `{"path":%q,"authorization":%q,"x-api-key":%q,"body":%s}`+"\n",
			r.URL.Path, r.Header.Get("Authorization"), r.Header.Get("X-Api-Key"), body)
	}

	if refusal := firstViolation(r, body); refusal != nil {
		v.refusals = append(v.refusals, refusal.message)
		return "", refusal
	}

	model := gjson.GetBytes(body, "model").Str
	if v.scripts[model] == nil {
		model = ""
	}
	if script := v.scripts[model]; len(script) > 0 && !strings.HasSuffix(r.URL.Path, "/compact") {
		reply, v.scripts[model] = script[0], script[1:]
	}
	return reply, nil
}

func sendStatus(w http.ResponseWriter, reply string) {
	code, body, _ := strings.Cut(reply, " ")
	if !gjson.Valid(body) {
		var header string
		header, body, _ = strings.Cut(body, " ")
		name, value, _ := strings.Cut(header, "=")
		w.Header().Set(name, value)
	}

	status, _ := strconv.Atoi(code) // WriteHeader panics at 0
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
}

// forward has aimock answer, and signs its thinking.
func (v *Vendor) forward(w http.ResponseWriter, r *http.Request, signature string) {
	target, _ := url.Parse(v.aimock.server.URL)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.ModifyResponse = func(response *http.Response) error {
		response.Body = &signedBody{Closer: response.Body, lines: bufio.NewReader(response.Body), signature: signature}
		return nil
	}
	proxy.ServeHTTP(w, r)
}

// signedBody passes a stream on a line at a time, with its thinking signed.
type signedBody struct {
	io.Closer
	lines     *bufio.Reader
	signature string
	pending   bytes.Buffer
}

func (b *signedBody) Read(p []byte) (int, error) {
	if b.pending.Len() == 0 {
		line, err := b.lines.ReadString('\n')
		if line == "" {
			return 0, err
		}
		b.pending.WriteString(strings.ReplaceAll(line, unsigned, b.signature))
	}
	return b.pending.Read(p)
}
