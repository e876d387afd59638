// A session of the Agent SDK through the door, for the scenarios to drive a turn at a time.
import { query } from "@anthropic-ai/claude-agent-sdk";

export function open(options) {
  const waiting = [];
  let wake = () => {};

  async function* input() {
    for (;;) {
      while (waiting.length === 0) await new Promise((resolve) => (wake = resolve));
      const content = waiting.shift();
      if (content === null) return;
      yield { type: "user", message: { role: "user", content }, parent_tool_use_id: null };
    }
  }

  const pathToClaudeCodeExecutable = process.env.HOME + "/door/claude";
  const session = query({ prompt: input(), options: { pathToClaudeCodeExecutable, ...options } });

  function send(content) {
    waiting.push(content);
    wake();
  }

  // say returns the result of a turn, and shows each event before it to onEvent.
  session.say = async (content, onEvent = () => {}) => {
    send(content);
    for (;;) {
      const { value } = await session.next();
      if (value.type === "result") return value;
      await onEvent(value);
    }
  };

  session.end = async () => {
    send(null);
    while (!(await session.next()).done);
  };
  return session;
}

// attempt prints how a control request was answered.
export async function attempt(name, request) {
  console.log(name + ":", await request.then(() => "done", (error) => error.message));
}
