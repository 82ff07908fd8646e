// Package e2e runs the binwake command between real servers.
package e2e

import (
	"testing"

	"github.com/binwake/binwake/tests/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
