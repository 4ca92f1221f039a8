package scope

import (
	"context"

	"loam/internal/protocol/workerv1"
	"loam/internal/server/base/fault"
)

// Past these, a survey does without a module, as it does with those from elsewhere.
const (
	// maxRounds is one more than how deep private modules are followed into each other.
	maxRounds       = 5
	maxModules      = 500
	maxModulesBytes = 64 << 20
)

// surveyWithModules gives a survey the private modules that it turns out to lack, and asks again. So it needs neither a network nor a token.
func (f *Finder) surveyWithModules(ctx context.Context, archive []byte, survey workerv1.Survey) (findings map[string]workerv1.Finding, err error) {
	if survey.Registry, err = f.Modules.Numbers(ctx, survey.Organization); err != nil {
		return nil, err
	}
	survey.Modules = map[string]map[string][]byte{}
	room := maxModulesBytes
	for round := 1; ; round++ {
		if findings, err = f.Survey(ctx, archive, survey); err != nil || round == maxRounds {
			return findings, err
		}
		had := len(survey.Modules)
		for _, finding := range findings {
			if err := f.addModules(ctx, &survey, finding.Lacks, &room); err != nil {
				return nil, err
			}
		}
		if len(survey.Modules) == had {
			return findings, nil
		}
	}
}

func (f *Finder) addModules(ctx context.Context, survey *workerv1.Survey, versions []string, room *int) error {
	for _, version := range versions {
		if _, tried := survey.Modules[version]; tried || len(survey.Modules) == maxModules || *room <= 0 {
			continue
		}
		files, err := f.Modules.ConfigurationFiles(ctx, survey.Organization, version)
		if fault.NotFound.Ignore(err) != nil { // A lock file may name a version that has been deleted.
			return err
		}
		survey.Modules[version] = files
		for _, content := range files {
			*room -= len(content)
		}
	}
	return nil
}
