"""A depot's API in Django REST framework. It prints its address, and serves its document at /openapi.json."""
# ruff: noqa: E402, RUF012

import sys
from wsgiref.simple_server import make_server

import django
from django.conf import settings

settings.configure(
    SECRET_KEY="dummy",
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["127.0.0.1"],
    TIME_ZONE="UTC",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "depot.sqlite"}},
    INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth", "drf_spectacular"],
    REST_FRAMEWORK={
        "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
        "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    },
    # Uploads are described only where requests have schemas of their own.
    SPECTACULAR_SETTINGS={"TITLE": "Depot", "OAS_VERSION": sys.argv[1], "COMPONENT_SPLIT_REQUEST": True},
)
django.setup()

from django.contrib.auth.models import User
from django.core.wsgi import get_wsgi_application
from django.db import connection, models
from django.urls import path
from django_filters import rest_framework as filters
from drf_spectacular.utils import PolymorphicProxySerializer, extend_schema, extend_schema_field
from drf_spectacular.views import SpectacularJSONAPIView
from rest_framework import authentication, pagination, parsers, permissions, routers, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.response import Response


class Parcel(models.Model):
    STATUSES = [("held", "Held"), ("sent", "Sent")]

    status = models.CharField(max_length=4, choices=STATUSES, blank=True, null=True)
    priority = models.IntegerField(choices=[(1, "Low"), (2, "High")], default=1)
    price = models.DecimalField(max_digits=6, decimal_places=2)
    due = models.DateField()
    scanned = models.DateTimeField(null=True)
    contact = models.EmailField(blank=True)
    extra = models.JSONField(null=True)
    slats = models.PositiveIntegerField(null=True)

    class Meta:
        app_label = "depot"
        ordering = ["id"]


class PersonSerializer(serializers.Serializer):
    name = serializers.CharField()


class CrateSerializer(serializers.Serializer):
    kind = serializers.CharField()
    slats = serializers.IntegerField(required=False)


class LetterSerializer(serializers.Serializer):
    kind = serializers.CharField()
    stamped = serializers.BooleanField(required=False)


class ParcelSerializer(serializers.ModelSerializer):
    sender = serializers.SerializerMethodField()
    packing = serializers.SerializerMethodField()

    class Meta:
        model = Parcel
        fields = "__all__"
        extra_kwargs = {"slats": {"write_only": True}}

    @extend_schema_field(PersonSerializer(allow_null=True))
    def get_sender(self, parcel):
        return {"name": parcel.contact} if parcel.contact else None

    @extend_schema_field(
        PolymorphicProxySerializer("Packing", {"crate": CrateSerializer, "letter": LetterSerializer}, "kind")
    )
    def get_packing(self, parcel):
        return {"kind": "crate", "slats": parcel.slats} if parcel.slats else {"kind": "letter"}


class ProblemSerializer(serializers.Serializer):
    detail = serializers.CharField()


class ClaimSerializer(serializers.Serializer):
    reason = serializers.CharField()
    amounts = serializers.ListField(child=serializers.IntegerField())


class LabelSerializer(serializers.Serializer):
    file = serializers.FileField()
    note = serializers.CharField()


class Search(filters.FilterSet):
    status = filters.MultipleChoiceFilter(choices=Parcel.STATUSES)
    since = filters.DateFilter("due", "gte")

    class Meta:
        model = Parcel
        fields = {"id": ["in"]}


class Pages(pagination.PageNumberPagination):
    page_size = 10


class Parcels(viewsets.ModelViewSet):
    queryset = Parcel.objects.all()
    serializer_class = ParcelSerializer
    pagination_class = Pages
    filter_backends = [filters.DjangoFilterBackend]
    filterset_class = Search

    @extend_schema(responses={200: ParcelSerializer, 404: ProblemSerializer})
    def retrieve(self, request, pk):
        return super().retrieve(request, pk)


class Tokens(authentication.TokenAuthentication):
    def authenticate_credentials(self, key):
        return User(username=key), key


class Desk(viewsets.ViewSet):
    authentication_classes = [Tokens]

    @extend_schema(request=ClaimSerializer, responses=ClaimSerializer)
    @action(["post"], False, parser_classes=[parsers.FormParser])
    def claim(self, request):
        claim = ClaimSerializer(data=request.data)
        claim.is_valid(raise_exception=True)
        return Response(claim.data)

    @extend_schema(request=LabelSerializer, responses=list[str])
    @action(["post"], False, parser_classes=[parsers.MultiPartParser])
    def upload(self, request):
        return Response([request.data["note"], request.data["file"].read().hex()])

    @extend_schema(responses={200: PersonSerializer, 401: ProblemSerializer})
    @action(["get"], False, permission_classes=[permissions.IsAuthenticated])
    def me(self, request):
        return Response({"name": request.user.username})


router = routers.SimpleRouter()
router.register("parcels", Parcels)
router.register("desk", Desk, "desk")
urlpatterns = [*router.urls, path("openapi.json", SpectacularJSONAPIView.as_view())]

if __name__ == "__main__":
    with connection.schema_editor() as editor:
        editor.create_model(Parcel)
    server = make_server("127.0.0.1", 0, get_wsgi_application())
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
