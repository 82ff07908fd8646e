// Package secrets finds the credentials for a server, in its URL or in AWS Secrets Manager.
//
// A secret is read when it is first needed, and again after five minutes or once a server has
// refused it, so a rotation needs no restart. No error shows any of its content.
package secrets

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/binwake/binwake/internal/aws/cloud"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/problem"
)

// Value is a secret's keys, under the names that RDS and Lambda give them.
type Value struct {
	Host        string        `json:"host"`
	Port        json.Number   `json:"port"`
	Username    string        `json:"username"`
	Password    config.Secret `json:"password"`
	Database    string        `json:"dbname"`
	Certificate string        `json:"certificate"`
	PrivateKey  config.Secret `json:"privateKey"`
	// CA is the PEM of the authorities that a database's certificate is checked against.
	CA string `json:"ca"`
}

// secrets is shared by every connection of the process.
var secrets = &cache{fetch: fetch}

// Get returns the secret with a name or ARN.
func Get(ctx context.Context, id string) (value Value, err error) {
	err = Decode(ctx, id, &value)
	return value, err
}

// Decode is Get for a secret with other keys.
func Decode[T any](ctx context.Context, id string, into *T) error {
	text, err := secrets.get(ctx, id)
	if err != nil {
		return problem.Errorf("check its name, and that the role may secretsmanager:GetSecretValue it",
			"reading secret %s: %w", id, err)
	}
	if json.Unmarshal([]byte(text), into) != nil {
		Expire(id)
		return problem.Errorf(`store it like {"username": "…", "password": "…"}`,
			`secret %s is not a JSON object of strings`, id)
	}
	return nil
}

// PutAuthorities makes a secret hold nothing but some authorities' PEM, as its ca.
func PutAuthorities(ctx context.Context, id, authorities string) error {
	manager, err := client()
	if err != nil {
		return err
	}
	text, err := json.Marshal(map[string]string{"ca": authorities})
	if err != nil {
		return err
	}
	defer Expire(id)
	input := &secretsmanager.PutSecretValueInput{SecretId: &id, SecretString: new(string(text))}
	_, err = manager.PutSecretValue(ctx, input)
	return err
}

// Expire makes the next Get read the secret again.
func Expire(id string) { secrets.expire(id) }

var client = sync.OnceValues(func() (*secretsmanager.Client, error) {
	settings, err := cloud.Config()
	return secretsmanager.NewFromConfig(settings), err
})

func fetch(ctx context.Context, id string) (config.Secret, error) {
	manager, err := client()
	if err != nil {
		return "", err
	}
	found, err := manager.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &id})
	if err != nil {
		return "", err
	}
	return config.Secret(aws.ToString(found.SecretString)), nil
}
