package rig

import (
	"fmt"
	"os"
)

// LoginToken is the access token of the login that LogIn makes up.
const LoginToken = "sk-ant-oat01-login"

const (
	credentialsFormat = `{"claudeAiOauth":{"accessToken":%q,"refreshToken":"sk-ant-ort01-login",` +
		`"expiresAt":4102444800000,"scopes":["user:inference","user:profile"],"subscriptionType":"max"}}`
	renewedLogin = `{"access_token":"sk-ant-oat01-renewed","refresh_token":"sk-ant-ort01-renewed","expires_in":3600,` +
		`"scope":"user:inference user:profile"}`
	globalConfigFormat = `{"hasCompletedOnboarding":true,"oauthAccount":{"accountUuid":"7e57"},` +
		`"projects":{%s:{"hasTrustDialogAccepted":true}}}`
)

// LogIn gives home a made-up subscription that trusts the folder work, and
// returns the variables that keep the real CLI on the mock.
func (m *Mock) LogIn(home, work string) ([]string, error) {
	if err := os.MkdirAll(home+"/.claude", 0o700); err != nil {
		return nil, err
	}

	credentials := fmt.Appendf(nil, credentialsFormat, LoginToken)
	if err := os.WriteFile(home+"/.claude/.credentials.json", credentials, 0o600); err != nil {
		return nil, err
	}

	globalConfig := fmt.Appendf(nil, globalConfigFormat, jsonString(work))
	if err := os.WriteFile(home+"/.claude.json", globalConfig, 0o600); err != nil {
		return nil, err
	}

	return []string{
		"HTTPS_PROXY=" + m.URL,
		"NODE_EXTRA_CA_CERTS=" + m.CA,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"CLAUDE_CODE_MAX_RETRIES=0",
	}, nil
}
