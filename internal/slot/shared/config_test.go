package shared

import (
	"io"
	"testing"

	"github.com/gomodule/redigo/redis"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

// Open does not connect, so these tests need no server.
func TestOpenReadsTheURL(t *testing.T) {
	for url, password := range map[string]string{
		"redis://db.invalid:1":                   "",
		" valkeys://user:p%2Fw@db.invalid:1/2\n": "p/w",
		"rediss://secret@db.invalid:1":           "secret",
	} {
		table := Config{URL: url}
		client, err := table.Open(nil)
		if err != nil {
			t.Fatalf("%q: %v", url, err)
		}
		if client.Address != "db.invalid:1" || client.Password != password {
			t.Errorf("%q: got %s with password %q", url, client.Address, client.Password)
		}
	}
}

func TestOpenRefusesWithAFix(t *testing.T) {
	const encode = "percent-encode a password's punctuation"
	for table, want := range map[Config]string{
		{URLEnv: "UNSET"}:                      "export the server's URL in it",
		{URL: "http://db.invalid"}:             encode,
		{URL: "redis://"}:                      encode,
		{URL: "redis://user:12/34@db.invalid"}: encode,
		{URL: "redis://user:12#34@db.invalid"}: encode,
	} {
		_, err := table.Open(nil)
		if err == nil {
			t.Fatalf("%+v was accepted", table)
		}
		if _, fix := fault.Parts(err); fix != want {
			t.Errorf("%+v: the fix is %q, want %q", table, fix, want)
		}
	}
}

func TestExplain(t *testing.T) {
	client := &Client{Address: "db", Password: "hunter22"}
	for _, c := range []struct {
		err    error
		reason fault.Reason
		cause  string
	}{
		{io.EOF, fault.Cap, "the shared server db is unreachable: EOF"},
		{redis.Error("LOADING"), fault.Cap, "the shared server db is unreachable: LOADING"},
		{redis.Error("WRONGPASS hunter22"), fault.Config, "the shared server db refused us: WRONGPASS ********"},
	} {
		got := client.explain(c.err)
		cause, _ := fault.Parts(got)
		if got.Reason != c.reason || cause != c.cause {
			t.Errorf("%v: got %s: %s", c.err, got.Reason, cause)
		}
	}
}
