// The PostgreSQL sink's Lambda function.
package main

import (
	"github.com/binwake/binwake/internal/aws/function"
	"github.com/binwake/binwake/internal/sink/postgres"
)

func main() { function.Main(postgres.Kind) }
