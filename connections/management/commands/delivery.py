from connections.deliveries import saved
from connections.management.saving import SavingCommand
from connections.models import Delivery


class Command(SavingCommand):
    help = "Save, show or delete a delivery."
    model, settings, service = Delivery, saved.DeliverySettings, saved
