package job

// The backends, as a row names them.
const (
	ClaudeCLI = "claude-p"
	Builtin   = "builtin"
)

// LoopCommand is the first argument of the process that is the built-in backend's loop.
const LoopCommand = "agent-loop"

// Capabilities say what a backend can do. Vet refuses a job that needs more.
type Capabilities struct {
	// Workers is true if the backend runs long-lived sessions, in the background or on a terminal.
	Workers bool
	// Resume is true if a session can continue an earlier conversation. Without it a run
	// has no follow-up, and each further attempt starts fresh.
	Resume bool
	// Confinement is true if the backend states its Needs, and starts every process through the run's Launcher.
	Confinement bool
	// Brief is true if the backend puts a request's Brief into the system prompt.
	Brief bool
	// Finish is true if the model always has a finish tool, so that every run must call it.
	Finish bool
	// Relay is true if the caller talks to the program directly, as through the door. The caller then
	// gives the prompt, may change the mode, gets no default turn limit, and need declare no evidence.
	Relay bool
}
