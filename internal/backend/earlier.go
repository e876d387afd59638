package backend

import "slices"

// After adds what a run had used before this session, which continues that one's.
func (s State) After(earlier State) State {
	s.Turns += earlier.Turns
	s.Replies += earlier.Replies
	s.Denials = slices.Concat(earlier.Denials, s.Denials)

	now := &s.Spending
	before := earlier.Spending
	now.Tokens.Add(before.Tokens)
	now.APIDurationMS += before.APIDurationMS
	now.UnreportedUSD += before.UnreportedUSD
	now.Unpriced = now.Unpriced || before.Unpriced
	now.Began = now.Began || before.Began

	switch {
	case now.SessionUSD == nil:
		now.SessionUSD = before.SessionUSD
	case before.SessionUSD != nil && *now.SessionUSD < *before.SessionUSD: // this CLI starts afresh
		now.SessionUSD = new(*now.SessionUSD + *before.SessionUSD)
	}
	return s
}
