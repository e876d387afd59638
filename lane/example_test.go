package lane_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/chokepoint-cli/chokepoint/lane"
)

// A run on a gateway gets the gateway's key, and not the caller's key for Anthropic.
func Example() {
	configs := lane.Configs{
		"gateway": {
			Provider: "acme",
			BaseURL:  "https://llm.example.com",
			KeyEnv:   "ACME_KEY",
		},
	}
	caller := []string{"HOME=/home/me", "ACME_KEY=acme-key", "ANTHROPIC_API_KEY=other-key"}

	gateway, err := lane.Resolve("gateway", configs, caller)
	if err != nil {
		log.Fatal(err)
	}
	if err := gateway.Usable(); err != nil {
		log.Fatal(err)
	}

	environ, stripped := gateway.Environ()
	for _, variable := range environ {
		if strings.HasPrefix(variable, "ANTHROPIC_") {
			fmt.Println(variable)
		}
	}
	fmt.Println("left out:", stripped)
	fmt.Println("must ask its Gate:", gateway.Gated())
	// Output:
	// ANTHROPIC_AUTH_TOKEN=acme-key
	// ANTHROPIC_BASE_URL=https://llm.example.com
	// left out: [ANTHROPIC_API_KEY]
	// must ask its Gate: true
}
