package job

// ExpectsChange reports whether the run must change its checkout.
func (r *Request) ExpectsChange() bool {
	isQuestion := r.Resume != "" && r.ExpectReply
	return r.ExpectChange || (r.Branch != "" && !isQuestion)
}

// ExpectsFinish reports whether the model must say that it is done.
func (j *Job) ExpectsFinish() bool { return j.ExpectFinish || j.Can.Finish && j.Rechecked == nil }

// MayGiveUp reports whether the model is to be told that it may give up, and held to that if it does.
func (j *Job) MayGiveUp() bool {
	changesCode := j.GitOption() != "" || j.Verify != ""
	return changesCode && !j.IsWorker() && !j.Can.Relay && !j.IsApart
}

// HasReview reports whether a second session must approve the change.
func (r *Request) HasReview() bool { return r.Review != "" || r.ReviewFile != "" }

// StartsModel is false for a run that only judges a saved change by its check.
func (r *Request) StartsModel() bool { return r.RecheckOf == "" || r.HasReview() }

// ShowsWork reports whether the run must leave something that does not rest on the model's word.
func (r *Request) ShowsWork() bool { return len(r.Artifacts) > 0 || r.ExpectsChange() }

// RestsOnItsWord reports whether the run needs the model's reply or finish as evidence.
// That evidence fails unless the session ended well.
func (j *Job) RestsOnItsWord() bool {
	restsOnFinish := j.ExpectsFinish() && !j.ShowsWork()
	return j.ExpectReply || restsOnFinish
}

// LacksEvidence reports whether nothing would prove the run.
func (j *Job) LacksEvidence() bool { return !j.ShowsWork() && !j.ExpectReply && !j.ExpectsFinish() }

// GitOption is the flag of an option that needs a git checkout, or "" if the request has none.
func (r *Request) GitOption() string {
	switch {
	case r.Branch != "":
		return "branch"
	case r.ExpectChange:
		return "expect-change"
	case len(r.OnlyPaths) > 0:
		return "only-path"
	case len(r.ProtectPaths) > 0:
		return "protect-path"
	case r.HasReview():
		return "review"
	}
	return ""
}

// MayContinue reports whether the run may start its program again, on the same session.
func (r *Request) MayContinue() bool { return r.Attempts > 1 || r.Until > 0 }

// KeepsSession reports whether the session is saved.
func (j *Job) KeepsSession() bool { return (!j.Isolated || j.MayContinue()) && !j.IsApart }

// Rehearses reports whether the check runs before the work too.
func (r *Request) Rehearses() bool {
	return r.IfFailing || r.Branch != "" && r.Verify != "" && !r.VerifyOnce
}
