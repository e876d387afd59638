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
		now.SessionOutput = before.SessionOutput
	case before.SessionUSD != nil && now.leavesOut(before):
		now.SessionUSD = new(*now.SessionUSD + *before.SessionUSD)
		now.SessionOutput += before.SessionOutput
	}
	return s
}

// leavesOut reports whether the program began its total afresh when it resumed, as an older CLI does.
func (s Spending) leavesOut(before Spending) bool {
	ownOutput := s.Tokens.Output - before.Tokens.Output
	lacksTokens := s.SessionOutput > 0 && s.SessionOutput < before.SessionOutput+ownOutput
	return lacksTokens || *s.SessionUSD < *before.SessionUSD
}
