package evidence

import (
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/ecosystem"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// Bounds on the choice of test files for a canary.
const (
	// maxRead is how many of the nearest files are read.
	maxRead = 300
	// maxSites is how many get a canary at once. Of those that have nothing to do with the change, maxSpares do.
	maxSites  = 12
	maxSpares = 3
)

// nearness says how much a test file has to do with a change.
type nearness int

const (
	unrelated nearness = iota
	// namedByCheck is run for certain.
	namedByCheck
	// mentions has the name of a file that has changed.
	mentions
	// beside runs in one program with a file that has changed.
	beside
	// namesake is the test of a file that has changed, or has changed itself.
	namesake
	// blamed has failed on the base.
	blamed
)

// site is a test file that both the base and the change have.
type site struct {
	ecosystem.Site
	before   string
	nearness nearness
}

// isKey is true of a site whose canary must fire too, even if another has.
func (s site) isKey() bool { return s.nearness >= beside }

// isStoodInFor reports whether a namesake has a twin in another suite, whose canary has fired. Few checks run both suites.
func (s site) isStoodInFor(fired []site) bool {
	isTwin := func(other site) bool { return filepath.Base(other.Path) == filepath.Base(s.Path) }
	return s.nearness == namesake && !s.PerFolder && slices.ContainsFunc(fired, isTwin)
}

// surroundings is what makes a test file near.
type surroundings struct {
	base                 workspace.Tree
	changed, stems, dirs map[string]bool
	// failures is what the check has printed of its failures on the base, and failedTests are the names of tests there.
	failures    string
	failedTests []string
}

// surroundings returns what makes a test file near. failed is a check whose failures count, or nil.
func (t *Trials) surroundings(failed *Trial) surroundings {
	s := surroundings{base: t.Change.Before, changed: map[string]bool{}, stems: map[string]bool{}, dirs: map[string]bool{}}
	for _, path := range t.Change.Paths {
		s.changed[path] = true
		if ecosystem.IsSource(path) && !ecosystem.IsTest(path) {
			s.stems[strings.ToLower(ecosystem.StemOf(path))] = true
		}
		if ecosystem.IsSource(path) || ecosystem.IsProjectFile(path) {
			s.dirs[filepath.Dir(path)] = true
		}
	}

	if failed != nil && !failed.Passed {
		s.failures = strings.Join(failed.Failures, "\n")
		for _, match := range regexp.MustCompile(`FAIL: (Test\w+)`).FindAllStringSubmatch(s.failures, maxSites) {
			s.failedTests = append(s.failedTests, match[1])
		}
	}
	return s
}

// blames reports whether the base's failure names a test file, or a test in it. content may be "".
func (s surroundings) blames(path, content string) bool {
	hasTest := func(name string) bool { return strings.Contains(content, "func "+name+"(") }
	name := filepath.Base(path)
	switch filepath.Ext(path) {
	case ".go": // which prints no folder beside a file's name
		return slices.ContainsFunc(s.failedTests, hasTest) && (filepath.Dir(path) == "." || s.blamesFolder(path))
	case ".java":
		return hasWord(s.failures, ecosystem.StemOf(path))
	}

	if !strings.Contains(s.failures, name) {
		return false
	}
	mentions := regexp.MustCompile(`[\w./-]*`+regexp.QuoteMeta(name)+`\b`).FindAllString(s.failures, -1)
	return slices.ContainsFunc(mentions, func(mention string) bool { // another folder may have a file of that name
		mention = strings.TrimLeft(mention, "./")
		return strings.HasSuffix("/"+mention, "/"+path) || strings.HasSuffix(path, "/"+mention) && !s.base.Has(mention)
	})
}

func (s surroundings) blamesFolder(path string) bool {
	return strings.Contains(s.failures, "/"+filepath.Base(filepath.Dir(path))+"\t")
}

// nearnessOf rates a test file. content is "" if it has not been read.
func (s surroundings) nearnessOf(path, content string, check checkCode) nearness {
	subject := regexp.MustCompile(`^test[_-]?|[_-]?(tests?|spec)$`).ReplaceAllString(strings.ToLower(ecosystem.StemOf(path)), "")
	isGo := filepath.Ext(path) == ".go"
	isBeside := s.dirs[filepath.Dir(path)]
	switch {
	case s.blames(path, content):
		return blamed
	case s.changed[path], s.stems[subject] && (isBeside || !isGo && !slices.Contains([]string{"mod", "lib", "index"}, subject)):
		return namesake
	case isGo && (isBeside || s.blamesFolder(path)):
		return beside
	case s.isMentionedIn(content):
		return mentions
	case check.names(path):
		return namedByCheck
	}
	return unrelated
}

func (s surroundings) isMentionedIn(content string) bool {
	for word := range strings.FieldsFuncSeq(strings.ToLower(content), isPunctuation) {
		if s.stems[word] {
			return true
		}
	}
	return false
}

func isPunctuation(c rune) bool { return strings.ContainsRune(" \t\r\n./\"'();,:{}", c) }

// sites returns the base's test files that can take a canary there and in another tree, the nearest first.
func (t *Trials) sites(ctx context.Context, other workspace.Tree, around surroundings) ([]site, error) {
	var sites []site
	for _, path := range t.basePaths {
		isChecks := slices.Contains(t.Scripts, path) || t.check.helpers[path] != "" && t.judges(path)
		if other.Has(path) && (isChecks || ecosystem.MayTakeCanary(path)) {
			sites = append(sites, site{Site: ecosystem.Site{Path: path}, nearness: around.nearnessOf(path, "", t.check)})
		}
	}
	sortByNearness(sites)
	sites = sites[:min(len(sites), maxRead)]

	texts, err := t.Change.Before.Read(ctx, pathsOf(sites))
	var usable []site
	for _, s := range sites {
		if found, can := ecosystem.SiteOf(s.Path, texts[s.Path]); can {
			usable = append(usable, site{Site: found, before: texts[s.Path], nearness: around.nearnessOf(s.Path, texts[s.Path], t.check)})
		}
	}
	sortByNearness(usable)
	return usable, err
}

// sortByNearness puts a shallow file before a deep one that is as near, since a check is likelier to run it.
func sortByNearness(sites []site) {
	slices.SortStableFunc(sites, func(a, b site) int {
		return cmp.Or(cmp.Compare(b.nearness, a.nearness), cmp.Compare(strings.Count(a.Path, "/"), strings.Count(b.Path, "/")))
	})
}

func pathsOf(sites []site) (paths []string) {
	for _, s := range sites {
		paths = append(paths, s.Path)
	}
	return paths
}

// rounds returns the sets of sites to try, the best first. The sites of a set have one runner, since a check that
// starts two seldom starts the second after the first has failed.
func (t *Trials) rounds(sites []site) [][]site {
	var started, others, lastResorts [][]site
	for len(sites) > 0 {
		first := sites[0]
		isAlike := func(s site) bool {
			return s.Language == first.Language && s.IsScript == first.IsScript && s.IsLastResort == first.IsLastResort
		}
		alike := slices.DeleteFunc(slices.Clone(sites), func(s site) bool { return !isAlike(s) })
		sites = slices.DeleteFunc(slices.Clone(sites), isAlike)

		hasRunner := !first.IsScript && (first.nearness == blamed || first.IsStartedBy(t.check.text))
		switch {
		case first.IsLastResort:
			lastResorts = append(lastResorts, alike[:1])
		case hasRunner, slices.ContainsFunc(alike, func(s site) bool { return t.check.names(s.Path) }):
			started = append(started, t.choose(t.withinArguments(alike)))
		default:
			others = append(others, t.choose(alike))
		}
	}

	const most = 2
	if len(started) > 0 {
		return started[:min(len(started), most)]
	}
	rest := append(others, lastResorts...)
	return rest[:min(len(rest), 1)]
}

// withinArguments keeps the sites in the files and folders that the check gives its runner, if it gives any.
func (t *Trials) withinArguments(alike []site) []site {
	var arguments []string
	for line := range strings.Lines(t.check.text) {
		for word := range strings.FieldsSeq(line) {
			if strings.Contains(word, "/") && alike[0].IsStartedBy(line) {
				arguments = append(arguments, "/"+strings.Trim(word, `./*"';`)+"/")
			}
		}
	}

	isWithin := func(s site) bool {
		holdsIt := func(argument string) bool { return argument == "//" || strings.Contains("/"+s.Path+"/", argument) }
		return slices.ContainsFunc(arguments, holdsIt)
	}
	if !slices.ContainsFunc(alike, isWithin) {
		return alike
	}
	return slices.DeleteFunc(slices.Clone(alike), func(s site) bool { return s.nearness != blamed && !isWithin(s) })
}

// choose picks the sites of one round. A runner that stops at its first failure could show only one canary.
func (t *Trials) choose(alike []site) (chosen []site) {
	if alike[0].Bails(t.check.text) {
		return []site{t.likeliestToRun(alike)}
	}

	spares := 0
	for _, s := range alike {
		sharesProgram := func(other site) bool { return s.PerFolder && filepath.Dir(other.Path) == filepath.Dir(s.Path) }
		switch {
		case len(chosen) == maxSites, s.nearness < blamed && slices.ContainsFunc(chosen, sharesProgram):
		case s.isKey():
			chosen = append(chosen, s)
		case spares < maxSpares:
			chosen = append(chosen, s)
			spares++
		}
	}
	return chosen
}

// likeliestToRun passes over the nearest script for one that the check names, unless the check names its folder.
func (t *Trials) likeliestToRun(alike []site) site {
	nearest := alike[0]
	folder := filepath.Dir(nearest.Path)
	isInNamedFolder := folder != "." && hasWord(t.check.text, folder)
	if !nearest.IsScript || nearest.nearness == blamed || isInNamedFolder {
		return nearest
	}
	return alike[max(0, slices.IndexFunc(alike, func(s site) bool { return t.check.names(s.Path) }))]
}
