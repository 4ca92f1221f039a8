package web

import (
	"slices"

	"loam/internal/server/run/notify"
	"loam/internal/server/workspace"
)

type notificationPages struct{ Notifications *notify.Service }

func (s *notificationPages) notificationRoutes() []Route {
	const form = "POST /notifications/{notification}"
	return []Route{
		page("GET "+workspacePattern+"/-/notifications", inWorkspace(s.showNotifications)),
		page("POST /workspaces/{workspace}/notifications", inWorkspace(func(v *visit, w *workspace.Workspace) error {
			var settings notify.Settings
			editNotification(v, &settings)
			return v.back(failure(s.Notifications.Create(v, v.who, w.ID, settings)), "The notification is created.")
		})),
		page(form, func(v *visit) error {
			v.withhold("url")
			return v.back(failure(s.Notifications.Update(v, v.who, v.param("notification"), func(to *notify.Settings) error {
				editNotification(v, to)
				return nil
			})), "The notification is saved.")
		}),
		page(form+"/delete", func(v *visit) error {
			v.withhold("url")
			return v.back(s.Notifications.Delete(v, v.who, v.param("notification")), "The notification is deleted.")
		}),
		// No transaction may wait for a webhook, and a failed delivery must stay on record.
		repeatable(form+"/test", func(v *visit) error {
			return v.back(failure(s.Notifications.Verify(v, v.who, v.param("notification"))), "The test notification was delivered.")
		}),
	}
}

var triggerLabels = map[notify.Trigger]string{
	notify.RunCreated: "A run is created", notify.RunPlanning: "A run begins to plan", notify.RunNeedsAttention: "A run needs an approval or an override",
	notify.RunApplying: "A run begins to apply", notify.RunCompleted: "A run completes", notify.RunErrored: "A run fails or is cancelled",
	notify.Drifted: "Drift is found", notify.CheckFailed: "A drift check fails", notify.ConditionsFailed: "A drift check finds a failed condition",
}

func triggerOptions(chosen []notify.Trigger) (options []option) {
	for _, trigger := range notify.Triggers {
		options = append(options, option{string(trigger), triggerLabels[trigger], slices.Contains(chosen, trigger)})
	}
	return options
}

func editNotification(v *visit, to *notify.Settings) {
	to.Name, to.Format, to.Enabled = v.trimmed("name"), notify.Format(v.field("format")), v.checked("enabled")
	to.Triggers.V = slices.DeleteFunc(slices.Clone(notify.Triggers), func(t notify.Trigger) bool { return !v.checked(string(t)) })
	editWebhook(v, &to.Webhook)
}

func (s *notificationPages) showNotifications(v *visit, w *workspace.Workspace) error {
	all, err := s.Notifications.List(v, v.who, w.ID)
	if err != nil {
		return err
	}
	fresh := notify.Settings{Format: notify.Generic, Enabled: true}
	fresh.Triggers.V = []notify.Trigger{notify.RunNeedsAttention, notify.RunErrored, notify.Drifted}
	return v.show("notifications", "Notifications of "+w.Name, struct {
		place
		Items []*notify.Configuration
		New   notify.Settings
	}{v.place(w), all, fresh})
}
