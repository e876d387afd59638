package ecosystem

// Names that other packages need by themselves.
const (
	// NodeModules is a cache, except where a project tracks it.
	NodeModules = "node_modules"
	// VenvMark is in the folder of a virtual environment.
	VenvMark = "pyvenv.cfg"
	// PythonPath outranks what a Python environment has installed.
	PythonPath = "PYTHONPATH"
)

// VenvParts are what a virtual environment has in its folder. People keep their own code there too.
var VenvParts = []string{VenvMark, ".gitignore", "bin", "etc", "include", "lib", "lib64", "man", "share"}

// table has a row for each ecosystem. Go, Cargo, Maven and Gradle need no installer, except to fill
// a vendor folder: each build fetches the versions that the manifest names.
var table = []Ecosystem{
	{
		Name:      "Go",
		Toolchain: []string{"go"},
		Runners:   []string{"gofmt", "gotestsum", "golangci-lint", "staticcheck"},
		CannotRun: []string{
			`^go: .*(toolchain not available|cannot find GOROOT|requires go >= .* \(running go)`,
			`: replacement directory (\.\./|/)\S+ does not exist`,
			`module lookup disabled by GOPROXY=off`,
		},
		Registries: []string{"proxy.golang.org", "sum.golang.org"},

		Folders: []string{"vendor"},
		Installers: []Installer{
			{Lock: "go.mod", If: "vendor/modules.txt", Copies: `=>\s*\.\.?/`, Replaces: "vendor", Command: "go mod vendor"},
		},
		Pointers:    []string{"go.mod", "go.work"},
		SearchPaths: []string{"GOWORK"},
		SoughtAbove: []string{"go.work"},

		Caches: []Cache{
			{Places: []string{"$GOCACHE", "$XDG_CACHE_HOME/go-build", "~/.cache/go-build"}, Build: "go"},
			{Places: []string{"$GOMODCACHE", "$GOPATH/pkg/mod", "~/go/pkg/mod"}, WorksReadOnly: true},
			{Places: []string{"$GOPATH/pkg/sumdb", "~/go/pkg/sumdb"}},
		},
		Settings: []Settings{{
			Places: []string{"$GOENV", "$XDG_CONFIG_HOME/go/env", "~/.config/go/env"},
			Keys: []string{
				"GOPATH", "GOCACHE", "GOMODCACHE", "GOFLAGS", "GOTOOLCHAIN", "GOEXPERIMENT", "CGO_ENABLED",
				"GOPROXY", "GOPRIVATE", "GONOPROXY", "GOSUMDB", "GONOSUMDB",
			},
		}},
		// Go reuses a result although a program that the test starts has changed.
		Afresh: []Options{{"GOFLAGS", "-count=1"}},

		Tests: goTests,
	},
	{
		Name:      "Node",
		Toolchain: []string{"node", "npm", "npx", "pnpm", "yarn", "bun"},
		Runners:   []string{"mocha", "jest", "vitest", "ava", "tap", "tape", "c8", "nyc", "tsc", "tsx", "eslint"},
		Recipes: []Recipe{
			{"npm", []string{packageJSON}}, {"pnpm", []string{packageJSON}}, {"yarn", []string{packageJSON}},
		},
		CannotRun: []string{
			`npx canceled due to missing packages`,
			`ERR_PNPM_UNSUPPORTED_ENGINE`,
			`Cannot find module '\S*/node_modules/(\.bin|jest|mocha|vitest)/`,
			`Couldn't find the node_modules state file`,
		},
		Registries: []string{"registry.npmjs.org", "registry.yarnpkg.com"},

		Folders:  []string{NodeModules},
		Locators: []string{".bin/*", ".pnpm/node_modules/.bin/*", ".pnpm-workspace-state*.json"},
		Manifests: []Manifest{{
			Name: packageJSON,
			Keys: []string{
				"dependencies", "devDependencies", "optionalDependencies", "peerDependencies",
				"overrides", "resolutions", "workspaces", "pnpm",
			},
			Provides: []string{"name", "bin"},
		}, {Name: "pnpm-workspace.yaml"}},
		Installers: []Installer{
			{
				Lock:    "pnpm-lock.yaml",
				Copies:  `type: directory`,
				Command: "pnpm install --frozen-lockfile --prefer-offline --config.confirmModulesPurge=false",
			},
			{
				Lock:    "yarn.lock",
				Copies:  `@file:.*\n  version "[^"]*"\n(  dependencies|\n|$)`, // an archive has a line "resolved" there
				Command: "rm -f node_modules/.yarn-integrity && yarn install --frozen-lockfile",
			},
			{Lock: "bun.lock", Command: "bun install --frozen-lockfile"},
			{Lock: "npm-shrinkwrap.json", Command: npmInstall},
			{Lock: "package-lock.json", Command: npmInstall},
			{Command: "npm install --no-package-lock --prefer-offline --no-audit --no-fund"},
		},
		Builds:      npmPrepare,
		SearchPaths: []string{"NODE_PATH"},
		SoughtAbove: []string{NodeModules, packageJSON},

		LitterFolders: []string{".nyc_output", ".parcel-cache", ".turbo"},
		LitterFiles:   []string{".eslintcache", "*.tsbuildinfo"},

		Caches: []Cache{
			{Places: npmCache, Below: "_cacache"},
			{Places: npmCache, Below: "_npx"},
			{Places: pnpmStore},
			{Places: []string{"$PNPM_HOME/.tools", "$XDG_DATA_HOME/pnpm/.tools", "~/.local/share/pnpm/.tools"}, WorksReadOnly: true},
			{Places: []string{"$XDG_CACHE_HOME/pnpm", "~/.cache/pnpm"}},
			{Places: []string{"$YARN_CACHE_FOLDER", "$XDG_CACHE_HOME/yarn", "~/.cache/yarn"}},
			{Places: []string{"$COREPACK_HOME", "$XDG_CACHE_HOME/node/corepack", "~/.cache/node/corepack"}, WorksReadOnly: true},
		},
		Settings: []Settings{
			{
				Places: []string{"$NPM_CONFIG_USERCONFIG", "~/.npmrc"},
				Keys:   []string{"cache", "store-dir", "registry", "@*:registry"},
				Added:  []string{"update-notifier=false"}, // or each failure would be put down to the blocked registry
			},
			{
				Places: []string{"$XDG_CONFIG_HOME/pnpm/rc", "~/.config/pnpm/rc"},
				Keys:   []string{"store-dir"},
				// Unless it is told, pnpm makes a new store wherever it cannot link to the usual one.
				Pin: Pin{Key: "store-dir", Places: pnpmStore},
			},
		},

		Tests: nodeTests,
	},
	{
		Name:      "Python",
		Toolchain: []string{"python", "python3", "uv", "poetry"},
		Runners:   []string{"pytest", "tox", "nox", "coverage", "mypy", "ruff", "hatch", "pip", "activate"},
		Recipes:   []Recipe{{"tox", []string{"tox.ini"}}, {"nox", []string{"noxfile.py"}}},
		CannotRun: []string{
			`python[\d.]*: No module named (pytest|nose2?|tox|nox|coverage|mypy|ruff|flake8|pylint|black)$`,
			`^ModuleNotFoundError: No module named '(_?pytest|encodings)'`,
			`^error: No interpreter found`,
		},
		Registries: []string{"pypi.org", "files.pythonhosted.org"},

		Folders:   []string{"*.egg-info"},
		Marks:     []string{VenvMark, "conda-meta"},
		Generated: []string{"_version.py", "uv.lock"},
		Locators: []string{
			"bin/*", VenvMark, sitePackages + "/*.pth", sitePackages + "/*.egg-link", sitePackages + "/*editable*.py",
			sitePackages + "/*.dist-info/direct_url.json",
		},
		Manifests: []Manifest{
			{
				Name:     pyproject,
				Keys:     append([]string{"tool.uv.sources", "tool.poetry.dependencies", "tool.poetry.group"}, requirementKeys...),
				Provides: programKeys,
			},
			{Name: "setup.py", Lines: requirementLine},
			{Name: "setup.cfg", Lines: requirementLine},
			{Name: "*requirements*.txt", Lines: notAComment},
			{Name: "requirements/*.txt", Lines: notAComment},
		},
		Installers: []Installer{
			{Lock: "uv.lock", Compose: uvSync},
			{Lock: "poetry.lock", Compose: inOwnVenv("poetry install --no-interaction --all-extras")},
			{Lock: "pdm.lock", Compose: inOwnVenv("pdm sync")},
			{Lock: "Pipfile.lock", Compose: inOwnVenv("pipenv sync --dev")},
			{Compose: pipInstall},
		},
		SearchPaths: []string{PythonPath, "VIRTUAL_ENV", "CONDA_PREFIX"},
		Outputs:     []Output{{"UV_PROJECT_ENVIRONMENT", ".venv"}},
		SoughtAbove: []string{"conftest.py", "pytest.ini"},

		LitterFolders: []string{
			"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox", ".ipynb_checkpoints", "*.egg-info",
		},
		LitterFiles: []string{"*.pyc", ".coverage"},

		Caches: []Cache{
			{Places: []string{"$PIP_CACHE_DIR", "$XDG_CACHE_HOME/pip", "~/.cache/pip"}},
			{Places: []string{"$UV_CACHE_DIR", "$XDG_CACHE_HOME/uv", "~/.cache/uv"}},
		},

		Tests: pythonTests,
	},
	{
		Name:      "Rust",
		Toolchain: []string{"cargo", "rustc"},
		CannotRun: []string{
			`^error: (no such command|rustup could not choose|toolchain '.*' is not installed|linker .* not found)`,
			`^error: could not execute process .rustc`,
		},
		Registries: []string{"index.crates.io", "static.crates.io", "static.rust-lang.org"},

		Folders:     []string{"vendor"},
		Generated:   []string{"Cargo.lock"},
		Installers:  []Installer{{Lock: "Cargo.lock", If: "vendor/*/.cargo-checksum.json", Command: "cargo vendor --locked"}},
		Pointers:    []string{"Cargo.toml"},
		Outputs:     []Output{{"CARGO_TARGET_DIR", "target"}},
		SoughtAbove: []string{".cargo"},

		Caches: []Cache{
			{Places: cargoHome, Below: "registry", WorksReadOnly: true},
			{Places: cargoHome, Below: "git", WorksReadOnly: true},
		},
		// Cargo keeps what it has from a mirror under the mirror's name.
		Settings: []Settings{{
			Places: []string{"$CARGO_HOME/config.toml", "~/.cargo/config.toml"},
			Keys:   []string{"source.*", "registries.*.index", "net.offline", "alias.*", "build.rustflags"},
		}},

		Tests: cargoTests,
	},
	{
		Name:       "Java",
		Toolchain:  []string{"java", "mvn", "gradle"},
		Runners:    []string{"javac"},
		CannotRun:  []string{`JAVA_HOME (environment variable )?is not (set|defined)`, `Could not find or load main class org\.codehaus`},
		Registries: []string{"repo.maven.apache.org", "repo1.maven.org", "plugins.gradle.org", "services.gradle.org"},

		SearchPaths:   []string{"CLASSPATH"},
		LitterFolders: []string{".gradle"},

		Caches: []Cache{
			{Places: []string{"~/.m2/repository"}, WorksReadOnly: true},
			{Places: []string{"$MAVEN_USER_HOME/wrapper", "~/.m2/wrapper"}, WorksReadOnly: true},
			{Places: gradleHome, Below: "caches", Build: "gradle"},
			{Places: gradleHome, Below: "caches/modules-2"},
			{Places: gradleHome, Below: "wrapper"},
			{Places: gradleHome, Below: "jdks"},
		},
		// The sandbox lacks settings.xml, which holds passwords. Maven would then refuse what it has from a mirror named there.
		InSandbox: []Options{{"MAVEN_OPTS", "-Daether.enhancedLocalRepository.trackingFilename=_untracked"}},

		Tests: javaTests,
	},
	{
		Name:      "PHP",
		Toolchain: []string{"php", "composer"},
		Runners:   []string{"phpunit"},

		Folders:     []string{"vendor"},
		Manifests:   []Manifest{{Name: "composer.json", Keys: []string{"require", "require-dev"}}},
		Installers:  []Installer{{If: "vendor/autoload.php", Lock: "composer.lock", Command: "composer install --no-interaction"}},
		LitterFiles: []string{".phpunit.result.cache"},

		Tests: phpTests,
	},
	{
		Name:      "Make and others",
		Toolchain: []string{"make", "cmake", "just"},
		Runners:   []string{"cc", "gcc", "g++", "clang", "ctest", "bats", "ruby", "bundle", "rake", "perl"},
		Recipes: []Recipe{
			{"make", []string{"GNUmakefile", "makefile", "Makefile"}},
			{"just", []string{"justfile", "Justfile"}},
			{"task", []string{"Taskfile.yml", "Taskfile.yaml"}},
			{"rake", []string{"Rakefile"}},
		},

		CannotRun: []string{`^rm: .*: (Device or resource|Resource) busy`}, // a sandbox has dependencies mounted there

		Folders:     []string{"Pods"},
		SearchPaths: []string{"PATH", "LD_LIBRARY_PATH", "CPATH", "RUBYLIB", "PERL5LIB"},

		LitterFolders: []string{".zig-cache", ".dart_tool"},
		LitterFiles:   []string{".DS_Store"},

		Tests: otherTests,
	},
}

const (
	npmInstall   = "npm ci --prefer-offline --no-audit --no-fund"
	sitePackages = "lib/python*/site-packages"
	packageJSON  = "package.json"
	pyproject    = "pyproject.toml"

	requirementLine = `(==|>=|<=|~=|!=|<|>)\s*\d|require`
	notAComment     = `^\s*[^#\s]`
)

var (
	npmCache   = []string{"$npm_config_cache", "$NPM_CONFIG_CACHE", "$cache", "~/.npm"}
	pnpmStore  = []string{"$npm_config_store_dir", "$store-dir", "$PNPM_HOME/store", "$XDG_DATA_HOME/pnpm/store", "~/.local/share/pnpm/store"}
	cargoHome  = []string{"$CARGO_HOME", "~/.cargo"}
	gradleHome = []string{"$GRADLE_USER_HOME", "~/.gradle"}

	// requirementKeys hold the requirements of a pyproject.toml, as pip takes them.
	requirementKeys = []string{"project.dependencies", "project.optional-dependencies", "dependency-groups"}
	programKeys     = []string{"project.scripts", "project.gui-scripts", "project.entry-points"}
)
