package seamguard_test

import (
	"fmt"
	"log"
	"os"
	"testing/fstest"

	"github.com/chokepoint-cli/chokepoint/seamguard"
)

// A session was launched with MAX_JOBS=3, and a command below it tries 99.
func Example() {
	home, err := os.MkdirTemp("", "home")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(home)

	// The guard applies once there is a config file. The session is made up, as pid 42.
	err = os.CopyFS(home, fstest.MapFS{
		".config/chokepoint/config.toml": {},

		"proc/42/stat":    {Data: []byte("42 (claude) S 0")},
		"proc/42/cmdline": {Data: []byte("claude\x00")},
		"proc/42/environ": {Data: []byte("HOME=" + home + "\x00MAX_JOBS=3\x00")},
	})
	if err != nil {
		log.Fatal(err)
	}

	for _, setting := range []string{"MAX_JOBS=3", "MAX_JOBS=99"} {
		// A real program gives os.Environ(), and leaves Ancestry out.
		guard := seamguard.Guard{
			Environ:  []string{"HOME=" + home, setting},
			Ancestry: seamguard.Ancestry{Proc: home + "/proc", From: 42},
			Seams:    func([]string) ([]string, error) { return []string{"MAX_JOBS"}, nil },
		}

		report, err := guard.Check()
		if err != nil {
			fmt.Println(setting, "is refused:", report.Different)
			continue
		}
		fmt.Println(setting, "passes")
	}
	// Output:
	// MAX_JOBS=3 passes
	// MAX_JOBS=99 is refused: [MAX_JOBS]
}
