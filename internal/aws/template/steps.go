package template

import (
	"path"
	"strings"

	"github.com/binwake/binwake/internal/config"
)

// clusterOutputs turns the outputs of infra/cluster.yaml into parameters.
const clusterOutputs = `$(aws cloudformation describe-stacks --stack-name binwake-cluster --output text ` +
	`--query "Stacks[0].Outputs[].join('=', [OutputKey, OutputValue])")`

const forX86 = "   # for x86_64, add --parameter-overrides Architecture=x86_64"

// Steps lists the commands that deploy a template, in order. A stack's name, if given, says that it exists.
func Steps(o Options, stack string) []string {
	switch {
	case o.SinksOnly:
		return []string{
			"sam build --template more.yaml   # the file that this output went to",
			"sam deploy --guided --stack-name binwake-more --config-env more   # it asks for the first stack's outputs",
		}
	case stack != "":
		return updateSteps(o, stack)
	}
	return firstSteps(o)
}

func firstSteps(o Options) []string {
	cfg := o.Config
	steps, checkout := findCheckout(o)
	overrides := ""
	if cfg.Deploy.Cluster == config.ClusterMSK && cfg.Kafka.Embedded() {
		steps = append(steps, "aws cloudformation deploy --template-file "+path.Join(checkout, "infra/cluster.yaml")+
			" --stack-name binwake-cluster --capabilities CAPABILITY_IAM --parameter-overrides "+
			"DatabaseVpc=VPC InternetGateway=GATEWAY Network=FREE_RANGE DatabaseGroup=GROUP TargetGroup=GROUP"+
			"   # unless you have a cluster")
		overrides += " " + clusterOutputs
	}
	if hasSource(cfg) {
		steps = append(steps, "IMAGE=$("+pushCapture(checkout)+")")
		overrides += " CaptureImage=$IMAGE"
	}
	if overrides != "" {
		overrides = " --parameter-overrides" + overrides
	}
	steps = append(steps, "sam build"+forX86, "sam deploy --guided --stack-name binwake"+overrides)
	return append(steps, "binwake status --stack binwake")
}

// updateSteps deploys with --guided, which asks for any new parameter, and saves a changed one for later deployments.
func updateSteps(o Options, stack string) (steps []string) {
	if hasSource(o.Config) {
		var checkout string
		steps, checkout = findCheckout(o)
		steps = append(steps, pushCapture(checkout)+
			"   # if binwake was upgraded; give the image as CaptureImage when sam deploy asks")
	}
	steps = append(steps, "sam build"+forX86, "sam deploy --guided")
	if signers := sharedSigners(o); len(signers) > 0 {
		steps = append(steps, "sam list stack-outputs   # if the target's own policy names roles, it has to name "+
			strings.Join(signers, " and "))
	}
	return append(steps, "binwake status --stack "+stack)
}

// findCheckout returns binwake's folder as the shell spells it, which is empty for the current one, and any step that
// finds it.
func findCheckout(o Options) (steps []string, checkout string) {
	if o.Code.Main == "" {
		return nil, ""
	}
	return []string{"CHECKOUT=$(go list -m -f '{{.Dir}}' github.com/binwake/binwake)"}, `"$CHECKOUT"`
}

func pushCapture(checkout string) string {
	if checkout == "" {
		return "make -s push-capture"
	}
	return "make -s -C " + checkout + " push-capture"
}

// sharedSigners lists the roles that all of a sink's functions share, and as which they reach their target.
// The update may be the one in which they take the place of each table's own.
func sharedSigners(o Options) (outputs []string) {
	s := newStack(o)
	s.addRoutes(o)
	s.addFunctions()
	for _, r := range s.Roles {
		if r.UsesAWS() && (s.perSink() || s.sharesRoles()) {
			outputs = append(outputs, r.ID+"Role")
		}
	}
	return outputs
}
