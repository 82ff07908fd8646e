package controlfn

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/control/doctor"
	"github.com/binwake/binwake/internal/kafka"
)

const doctorLimit = 4 * time.Minute

// examine runs doctor from inside the VPC, and returns its errors. Warnings stop nothing.
func examine(ctx context.Context, cfg *config.Config) error {
	ctx, cancel := context.WithTimeout(ctx, doctorLimit)
	defer cancel()
	var found []string
	for _, part := range doctor.Check(ctx, cfg, kafka.New(cfg)).Parts {
		for _, finding := range part.Findings {
			if finding.Level == doctor.Error {
				found = append(found, fmt.Sprintf("[%s] %s; fix: %s.", part.Name, finding.Problem, finding.Fix))
			}
		}
	}
	if len(found) == 0 {
		return nil
	}
	return fmt.Errorf("doctor found %d errors (the parameter Doctor=off deploys in spite of them): %s",
		len(found), strings.Join(found, " "))
}
