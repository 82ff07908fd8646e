// Package cloud finds the region and credentials for AWS's services.
//
// It does nothing until a service is needed, so a pipeline that uses none never looks for them.
package cloud

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
)

// Config is what the environment and the shared AWS files say. Loading it connects to nothing.
var Config = sync.OnceValues(func() (aws.Config, error) {
	settings, err := config.LoadDefaultConfig(context.Background())
	if err != nil {
		return settings, fmt.Errorf("reading the AWS settings: %w; check AWS_PROFILE and ~/.aws/config", err)
	}
	if settings.Region == "" {
		return settings, errors.New("no AWS region is set; export AWS_REGION, or use a profile that has one")
	}
	return settings, nil
})
