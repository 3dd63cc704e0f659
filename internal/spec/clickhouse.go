package spec

type tableTargets struct{}
