package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// manCommand writes the manual pages for the release build. That build leaves out the library's own generator, whose
// Markdown parser would slow every start.
func manCommand(a *app) *cli.Command {
	return &cli.Command{
		Name:      "man",
		Usage:     "write the manual pages",
		ArgsUsage: "DIR",
		UsageText: "chokepoint man dist/man",
		Hidden:    true,
		Action: action(func(args []string) error {
			dir := args[0]
			if err := os.MkdirAll(dir, 0o755); err != nil {
				return err
			}

			for _, name := range append([]string{umbrella}, Applets...) {
				page := manPage(applet(a, name))
				if err := os.WriteFile(filepath.Join(dir, name+".1"), []byte(page), 0o644); err != nil {
					return err
				}
			}
			return nil
		}),
	}
}

func manPage(root *cli.Command) string {
	var page strings.Builder
	fmt.Fprintf(&page, ".TH %s 1 \"\" \"%s %s\"\n", strings.ToUpper(root.Name), umbrella, version())
	fmt.Fprintf(&page, ".SH NAME\n%s \\- %s\n.SH DESCRIPTION\n", roff(root.Name), roff(root.Usage))
	describeInRoff(&page, root.Name, root)

	for _, sub := range root.VisibleCommands() {
		if !slices.Contains(Applets, sub.Name) { // applets have pages of their own
			path := root.Name + " " + sub.Name
			fmt.Fprintf(&page, ".SS %s\n", roff(path))
			describeInRoff(&page, path, sub)
		}
	}
	return page.String()
}

func describeInRoff(page *strings.Builder, path string, c *cli.Command) {
	if len(c.Flags) > 0 {
		path += " [flags]"
	}
	fmt.Fprintf(page, ".nf\n%s\n.fi\n", roff(path+" "+c.ArgsUsage))
	fmt.Fprintf(page, ".PP\n%s\n", roff(c.Usage+"\n"+c.Description))

	for _, o := range optionsOf(c) {
		fmt.Fprintf(page, ".TP\n\\fB%s\\fR\n%s\n", roff(o.spelling()), roff(o.description()))
	}
	fmt.Fprintf(page, ".PP\nExample:\n.RS\n.nf\n%s\n.fi\n.RE\n", roff(c.UsageText))
}

// roff escapes text, so that roff does not read it as formatting.
func roff(s string) string {
	return strings.NewReplacer(`\`, `\e`, "-", `\-`, "\n.", "\n\\&.", "\n'", "\n\\&'").Replace(strings.TrimSpace(s))
}
